"""Writes prepared data, replacing only what an earlier run of the same job wrote."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import DataFrame, Observation, SparkSession, functions

from prepspark.errors import PrepError, listed
from prepspark.jobs.config.settings import Output
from prepspark.storage.publish import Place, Publication, recover

log = logging.getLogger("prepspark")

MARKER = "_prepspark"
# These replace their data in one transaction of their own, and must not be moved file by file.
TRANSACTIONAL = ("delta", "iceberg", "hudi")
_SPARKS_OWN = re.compile(
    rf"(.*/)?(\.?part-\d+-\S*[0-9a-f]{{8}}-[0-9a-f]{{4}}-\S+|\.?_SUCCESS(\.crc)?|_(committed|started)_\w+"
    rf"|\.DS_Store)|{MARKER}/.*"
)
_CSV = {
    "header": "true",
    "escape": '"',
    "ignoreleadingwhitespace": "false",
    "ignoretrailingwhitespace": "false",
}


class Destination:
    """Where a job's frames go. `parts` are "train" and "test", or only ""."""

    def __init__(
        self, session: SparkSession, settings: Output, job: str, parts: Sequence[str]
    ) -> None:
        self.session, self.settings, self.job, self.parts = session, settings, job, list(parts)
        self.rows: dict[str, int] = {}  # of each part, once it is written

    @property
    def places(self) -> list[Place]:
        return []

    def check(self) -> None:
        """Refuse, before any work is done, what could not be written safely."""
        if self.settings.mode == "overwrite" or len(self.parts) > 1:
            raise PrepError(
                f"{self.settings.name} offers no safe way to replace or split. Set output.mode to "
                "append or error, and use no `split`; or write to a path or a table."
            )

    def stage(
        self, publication: Publication, frames: Mapping[str, DataFrame], partition_by: Sequence[str]
    ) -> None:
        def write() -> None:
            self.writer(frames[""], partition_by).mode(self.settings.mode).save()
            self.rows[""] = frames[""].count()

        publication.write_directly(write)

    def writer(self, frame: DataFrame, partition_by: Sequence[str]) -> Any:
        settings = self.settings
        kind = settings.format if settings.table else settings.file_format
        options = {key.lower(): value for key, value in settings.options.items()}
        writer = frame.write.options(**(_CSV if kind == "csv" else {}) | options)
        writer = writer.format(kind) if kind else writer
        return writer.partitionBy(*partition_by) if partition_by else writer

    def refuse_existing(self, name: str) -> None:
        if self.settings.mode == "error":
            raise PrepError(
                f"{name} exists, and output.mode is error. Change the mode or the name."
            )

    def refuse_other_job(self, name: str, job: str | None, contents: str = "") -> None:
        if job != self.job:
            whose = f"the output of a {job} job" if job else f"data that no {self.job} job wrote"
            raise PrepError(
                f"{name} holds {whose}{contents}. Write somewhere else, or remove it yourself."
            )


class Folder(Destination):
    """A folder, with a record inside it of which job wrote it and how."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._place = Place.of(str(self.settings.path), self.session)
        self._is_transactional = self.settings.file_format in TRANSACTIONAL
        self._is_whole = self.settings.mode != "append" and not self.settings.partition_by
        self._earlier: dict[str, Any] | None = None

    @property
    def places(self) -> list[Place]:
        return [self._place]

    def check(self) -> None:
        storage, path = self._place
        recover(self._place, self.session)
        names = [name for name in storage.children(path) if name != MARKER]
        if not names and not storage.is_file(path):
            return
        self.refuse_existing(path)
        record = storage.last_record(f"{path}/{MARKER}")
        self._earlier = earlier = json.loads(record) if record else {}
        self.refuse_other_job(path, earlier.get("job"), f" ({listed(names, 3)})" if names else "")
        if not self._is_whole or earlier["layout"]["partition_by"]:
            if earlier["layout"] != self._layout():
                raise PrepError(
                    f"{path} was written as {earlier['layout']}, and this run would write "
                    f"{self._layout()}. Write to a new path, or remove the old one yourself."
                )
        elif not storage.renames and not self._is_transactional:
            raise PrepError(
                f"{path} cannot be replaced safely: its storage has no atomic rename. Use a new "
                "output.path for each run, output.partition_by, a table, or the delta format."
            )
        if self._is_whole and not self._is_transactional:
            self._refuse_foreign_files("")

    def _layout(self) -> dict[str, Any]:
        return {
            "format": self.settings.file_format,
            "split": len(self.parts) > 1,
            "partition_by": list(self.settings.partition_by),
        }

    def _refuse_foreign_files(self, part: str) -> None:
        path = _joined(self._place.path, part)
        if foreign := [x for x in self._place.storage.files(path) if not _SPARKS_OWN.fullmatch(x)]:
            raise PrepError(
                f"{path} holds files that no {self.job} job wrote ({listed(foreign, 3)}). Move "
                "them away, or write somewhere else."
            )

    def stage(
        self, publication: Publication, frames: Mapping[str, DataFrame], partition_by: Sequence[str]
    ) -> None:
        storage, path = self._place
        columns = dict(next(iter(frames.values())).dtypes)
        record = {"job": self.job, "layout": self._layout(), "columns": columns}
        self._compare_columns(columns)

        def write(root: str, mode: str) -> None:
            if record != self._earlier or root != path:
                storage.add_record(f"{root}/{MARKER}", json.dumps(record).encode())
            for part, frame in frames.items():
                self._write(frame, part, storage.for_spark(_joined(root, part)), mode, partition_by)

        if self._is_transactional or not storage.renames:
            replaces = self.settings.mode == "overwrite" and (partition_by or self._earlier)
            publication.write_directly(lambda: write(path, "overwrite" if replaces else "append"))
            return
        staging = publication.staging(self._place)
        write(staging, "append")
        if self._is_whole:
            self.check()  # again, as the write may have taken hours
            publication.move(self._place)
            return
        # Never the whole folder, even if it is new: another run may be adding its own partition.
        for part in self._staged_parts(staging, is_new=record != self._earlier):
            publication.move(self._place, part)

    def _compare_columns(self, columns: Mapping[str, str]) -> None:
        earlier = (self._earlier or {}).get("columns", columns)
        changed = sorted({name for name, _ in earlier.items() ^ columns.items()})
        if changed and self.settings.mode == "append":
            raise PrepError(
                f"The rows to append differ from those at {self._place.path} in the column "
                f"{listed(changed)}. Use the model and types that wrote them, or a new path."
            )
        if changed and not self._is_whole:
            log.warning("These partitions differ from the earlier ones in %s.", listed(changed))

    def _write(
        self, frame: DataFrame, part: str, path: str, mode: str, partition_by: Sequence[str]
    ) -> None:
        seen = Observation()
        counted = (
            frame if self._is_transactional else frame.observe(seen, functions.expr("count(1)"))
        )
        writer = self.writer(counted, partition_by).mode(mode)
        if partition_by and mode == "overwrite":
            writer = writer.option("partitionOverwriteMode", "dynamic")
        elif self._is_transactional and mode == "overwrite":
            writer = writer.option("overwriteSchema", "true")
        writer.save(path)
        self.rows[part] = frame.count() if self._is_transactional else _observed(seen, frame)

    def _staged_parts(self, staging: str, is_new: bool) -> list[str]:
        """What to move into place: new files when appending, and otherwise whole partitions."""
        storage, path = self._place
        files = storage.files(staging)
        marks = [x for x in files if x.startswith(MARKER) and is_new]
        marks += [x for x in files if x.endswith("_SUCCESS") and not storage.exists(f"{path}/{x}")]
        data = [x for x in files if not x.startswith(MARKER) and "_SUCCESS" not in x]
        if self.settings.mode == "append":
            return marks + data
        leaves = {x.rpartition("/")[0] for x in data}
        if len(self.parts) > 1:  # a partition must not stay in test once it has moved to train
            twins = {f"{part}/{leaf.partition('/')[2]}" for leaf in leaves for part in self.parts}
            for stale in twins - leaves:
                if storage.exists(f"{path}/{stale}"):
                    storage.write(f"{staging}/{stale}/_SUCCESS", b"")
                    leaves.add(stale)
        for leaf in leaves:
            self._refuse_foreign_files(leaf)
        return marks + sorted(leaves)


def _joined(path: str, part: str) -> str:
    return f"{path}/{part}" if part else path


def _observed(seen: Observation, frame: DataFrame) -> int:
    try:
        return int(next(iter(seen.get.values())))
    except Exception:  # Spark reports nothing for a plan that it knows to be empty
        return frame.count()
