"""Session settings that last only as long as a job."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from prepspark.errors import PrepError


@contextmanager
def overridden(session: Any, settings: Mapping[str, str]) -> Iterator[None]:
    with ExitStack() as undo:
        for key, value in settings.items():
            try:
                earlier = session.conf.get(key, None)
                if earlier == value:
                    continue
                session.conf.set(key, value)
            except Exception:
                raise PrepError(
                    f"The running Spark session refuses this value of {key}. Check it, or set it "
                    "where the session is started."
                ) from None
            if earlier is None:
                undo.callback(session.conf.unset, key)
            else:
                undo.callback(session.conf.set, key, earlier)
        yield
