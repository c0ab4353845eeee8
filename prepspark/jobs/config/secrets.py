"""Finds the secrets among a job's settings, and keeps them out of what the job prints."""

from __future__ import annotations

import re
from urllib.parse import quote, unquote

from prepspark.jobs.config.schema import Config

SECRET_KEY = re.compile(r"secret|pass|pwd|token|key|credential|auth|sas|sig", re.IGNORECASE)
# Settings that Spark needs before its session exists, and that so go on Java's command line.
LAUNCH_KEY = re.compile(r"spark\.(master|submit\.|driver\.|jars|files$|archives$)")
# Keys whose values are names, as of a table or a host. They are shown, since errors need them.
_NAMING_KEY = re.compile(
    r"(table|query|driver|user|name|ur[il]s?|host|servers|port|endpoint|region|bucket|project"
    r"|dataset|database|(?<!merge)(?<!infer)schema|catalog|namespace|warehouse|topic|subscribe"
    r"|path|dir|location|keytab|role|principal|column|field|impl|class|provider|extensions|type|mode"
    r"|format|zone|encoding|charset|codec|compression|filter|where)$",
    re.IGNORECASE,
)
_HARMLESS_VALUE = re.compile(r"true|false|(org|com|io|net)(\.[a-z]\w*)+\.[A-Z][\w$]*")
# Under any other key, a value longer than this is hidden, as no list of secret keys is complete.
_LONGEST_HARMLESS = 7
_LONGEST_TOO_SHORT_TO_FIND = 2  # hiding so short a value would garble ordinary words

# Inside a URL or a command line, a name is secret only if it ends in one of these. So `keyStore`
# and `authenticationScheme` are not.
_ENDING = r"secret|pass(?:word|phrase|code)?|pwd|token|key(?:id)?|credentials?|sig(?:nature)?"
_VALUE = r"""(?P<secret>"[^"]*"|'[^']*'|\{[^}]*\}|[^&;\s'"]+)"""
# Where a secret stands inside a longer text.
_EMBEDDED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:password|passwd|pwd|secret|token)={_VALUE}",
        rf"(?:[?&;]|%3F|(?<!\S)-D)[\w.-]{{0,80}}(?:{_ENDING})={_VALUE}",
        r"://[^:/@\s]*:(?!\d+[/;?,])(?P<secret>\S{1,300})@",  # user:password@host, not host:port
        r"https?://(?P<secret>[^:/@\s]+)@",
        r"jdbc:oracle:\w+:\w+/(?P<secret>\S{1,300})@",
        # A message about a setting in the wrong place may quote the mapping that holds it.
        rf"[{{ ]'[\w.-]{{0,80}}(?:password|pwd|secret|token|\.key)': {_VALUE}(?=[,}}])",
    )
]


def secrets_in(key: str, value: str) -> set[str]:
    """The whole of a setting's value if it may be a secret, and any secrets inside it."""
    found = {match["secret"] for pattern in _EMBEDDED for match in pattern.finditer(value)}
    found = {secret.strip("\"'{}") for secret in found}
    if _NAMING_KEY.search(key) or _HARMLESS_VALUE.fullmatch(value):
        return found
    is_unknown = len(value) > _LONGEST_HARMLESS and not LAUNCH_KEY.match(key)
    return found | {value} if is_unknown or SECRET_KEY.search(key) else found


def without_embedded_secrets(text: str) -> str:
    """The text, with *** for each password or signature in a URL or a connection string."""

    def masked(match: re.Match[str]) -> str:
        start, end = (at - match.start() for at in match.span("secret"))
        return f"{match[0][:start]}***{match[0][end:]}"

    for pattern in _EMBEDDED:
        text = pattern.sub(masked, text)
    return text


class Secrets:
    """The secrets of one run, which Spark or a driver may quote anywhere in an error."""

    def __init__(self) -> None:
        self._values: set[str] = set()

    def learn(self, config: Config) -> None:
        paths = config.model, config.extend, config.report, config.drift and config.drift.report
        settings = [*config.spark.items(), *(("path", path) for path in paths if path)]
        for place in filter(None, [config.input, config.output]):
            settings += [*place.options.items(), ("path", place.path or "")]
        for key, value in settings:
            for secret in secrets_in(key, value):
                if len(secret) > _LONGEST_TOO_SHORT_TO_FIND:
                    self._values |= {secret, quote(secret), unquote(secret), repr(secret)[1:-1]}

    def hide(self, text: str) -> str:
        for value in sorted(self._values, key=len, reverse=True):
            text = text.replace(value, "***")
        return without_embedded_secrets(text)
