"""The base class of all outputs, with the safety checks that they share."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import SparkSession

from prepspark.errors import PrepError, listed
from prepspark.jobs.config.schema import Config
from prepspark.jobs.config.secrets import SECRET_KEY, without_embedded_secrets
from prepspark.jobs.write.batch import Batch
from prepspark.storage.place import Place
from prepspark.storage.single_files import SingleFile

# The fingerprints of the models that wrote each partition. The key "" covers unlisted partitions.
Models = Mapping[str, Sequence[str]]
# An overwrite that shrinks a partition this many times probably has only late-arriving rows.
_SHRINK_FACTOR = 10


class Written(NamedTuple):
    """The result of writing one part of a batch."""

    rows: int
    is_repeat: bool = False  # an earlier run appended these rows, so this one added none


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


class Destination:
    """Where a job's rows go. `parts` are "train" and "test", or only ""."""

    passes = 1  # how many times `publish` reads the input for each part

    def __init__(self, session: SparkSession, config: Config, job: str, parts: Sequence[str]):
        assert config.output is not None
        self.session, self.config, self.settings = session, config, config.output
        self.job, self.parts = job, list(parts)
        source = config.input
        # Options are part of the key, as they may select rows. Secrets are not, as they may rotate.
        options = sorted(
            (key, without_embedded_secrets(value))
            for key, value in source.options.items()
            if not SECRET_KEY.search(key)
        )
        # The key identifies this config to the output, and is the same for a run and its retries.
        self.key = short_hash([job, source.name, options, source.where, dict(source.derive)])

    def places(self) -> list[Place]:
        """The folders that it writes to, as far as they are known."""
        return []

    def check(self) -> None:
        """Refuse, before any work is done, what could not be written safely."""
        raise NotImplementedError

    def check_names(self, names: Sequence[str]) -> None:
        """Refuse column names that the output's format does not allow."""

    def check_absent(self, names: Sequence[str]) -> None:
        """Refuse the write if the output needs one of these columns, which the steps remove."""

    def publish(self, batch: Batch, files: Sequence[SingleFile]) -> dict[str, Written]:
        """Write each part's rows, and with them the model and the report."""
        raise NotImplementedError

    def written(self, rows: int, is_held: bool) -> Written:
        """A part's result. With mode: error, finishing a stopped attempt is not a repeat."""
        return Written(rows, is_repeat=is_held and self.settings.mode != "error")

    def refuse_existing(self, name: object) -> None:
        if self.settings.mode == "error":
            raise PrepError(
                f"{name} exists, and output.mode is error. Change the mode or the name."
            )

    def refuse_vector(self, name: str) -> None:
        if self.settings.vector:
            raise PrepError(
                f"{name} cannot hold a vector. Remove output.vector to get a column for each "
                "feature, or write Parquet."
            )

    def refuse_columns(self, name: object, differing: Sequence[str]) -> None:
        if differing:
            raise PrepError(
                f"The rows to write differ from those of {name} in the column {listed(differing)}. "
                "Use the model and the types that wrote them, or write somewhere else."
            )

    def refuse_shrinking(
        self, name: object, old: Mapping[str, int], new: Mapping[str, int]
    ) -> None:
        """Refuses to shrink a partition tenfold. `old` and `new` are row counts by partition."""
        shrinking = [x for x, rows in new.items() if rows * _SHRINK_FACTOR <= old.get(x, -1)]
        if shrinking and not self.settings.shrink:
            first, *others = sorted(shrinking)
            raise PrepError(
                f"This run would replace the {old[first]:,} rows of {first} in {name} with only "
                f"{new[first]:,}{f', and shrink {listed(others, 3)} likewise' if others else ''}. "
                "If those are late rows, leave them out with input.where, or add them with "
                "output.mode: append. To replace the partition anyway, set output.shrink to true."
            )

    def models_after(
        self,
        name: object,
        earlier: Models,
        fingerprint: str,
        staying: Callable[[], Iterable[str]],
        written: Callable[[], Iterable[str]],
    ) -> Models:
        """Each partition's models after the write. Mixing them needs `output.mixed_models`."""
        alone = {"": [fingerprint]}
        if not self.settings.mixed_models and earlier in ({}, alone):
            return alone
        models = {part: earlier.get(part, earlier.get("", ())) for part in staying()}
        if self.settings.mixed_models:
            return models | {x: sorted({*models.get(x, ()), fingerprint}) for x in written()}
        if others := sorted({each for part in models.values() for each in part} - {fingerprint}):
            raise PrepError(
                f"{name} holds rows of the model {listed(others, 3)}, and this run would add rows "
                f"of {fingerprint!r}, whose codes and slots may mean other things. Write somewhere "
                "else, replace all of its rows in one run, or set output.mixed_models to true."
            )
        return alone
