"""Keeps the values of `options` and `spark` out of what a job prints."""

from __future__ import annotations

import re

from prepspark.jobs.config.schema import Config

_SECRET_KEY = re.compile(r"secret|passw|pwd|token|key|credential|auth|sas|url", re.IGNORECASE)
_INSIDE = re.compile(r"(?:password|pwd|token|secret|sig)=\"?([^&;\"\s]+)|://[^:/]+:([^@/]+)@", re.I)
# Any longer value is hidden whatever its key, since no list of keys is complete.
_LONGEST_HARMLESS = 7


class Secrets:
    def __init__(self) -> None:
        self._values: set[str] = set()

    def learn(self, config: Config) -> None:
        written = config.output.options if config.output else {}
        for key, value in [*config.input.options.items(), *written.items(), *config.spark.items()]:
            if len(value) > (2 if _SECRET_KEY.search(key) else _LONGEST_HARMLESS):
                self._values |= {value, *("".join(found) for found in _INSIDE.findall(value))}

    def hide(self, text: str) -> str:
        for value in sorted(self._values, key=len, reverse=True):
            text = text.replace(value, "***")
        return text
