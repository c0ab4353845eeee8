"""Writes prepared data to catalog tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from pyspark.sql import DataFrame

from prepspark.errors import PrepError, listed
from prepspark.jobs.session_settings import overridden
from prepspark.jobs.write.outputs import TRANSACTIONAL, Destination
from prepspark.storage.catalog import Catalog, table_path
from prepspark.storage.publish import Place, Publication, recover

_JOB = "prepspark.job"


class Tables(Destination):
    """One table, or `<name>_train` and `<name>_test`. A property says which job wrote each."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._catalog = Catalog(self.session)
        names = (
            f"{self.settings.table}_{x}" if x else str(self.settings.table) for x in self.parts
        )
        self._places = [Place(self._catalog, table_path(name)) for name in names]

    @property
    def places(self) -> list[Place]:
        return self._places

    def check(self) -> None:
        for place in self._places:
            recover(place, self.session)
            if self._catalog.exists(place.path):
                name = f"The table {self._catalog.for_spark(place.path)}"
                if not self.session.table(self._catalog.for_spark(place.path)).isEmpty():
                    self.refuse_existing(name)
                self.refuse_other_job(name, self._catalog.properties(place.path).get(_JOB))

    def stage(
        self, publication: Publication, frames: Mapping[str, DataFrame], partition_by: Sequence[str]
    ) -> None:
        for (part, frame), place in zip(frames.items(), self._places, strict=True):
            name, exists = self._catalog.for_spark(place.path), self._catalog.exists(place.path)
            provider = self._catalog.provider(place.path) if exists else None
            if exists:
                self._refuse_other_partitioning(name, partition_by)
            # A rename can lose a table's partitions, and would lose a Delta table's history.
            if partition_by or self.settings.mode == "append":
                publication.write_directly(partial(self._insert, part, frame, place, partition_by))
            elif provider in TRANSACTIONAL:
                publication.write_directly(partial(self._replace, part, frame, place, provider))
            else:
                staging = publication.staging(place)
                self._create(staging, frame, ())
                self.rows[part] = self.session.table(self._catalog.for_spark(staging)).count()
                publication.move(place)

    def _create(self, path: str, frame: DataFrame, partition_by: Sequence[str]) -> None:
        self.writer(frame, partition_by).saveAsTable(self._catalog.for_spark(path))
        self._catalog.set_property(path, _JOB, self.job)

    def _refuse_other_partitioning(self, name: str, partition_by: Sequence[str]) -> None:
        own = [each.name for each in self.session.catalog.listColumns(name) if each.isPartition]
        if sorted(map(str.lower, own)) != sorted(map(str.lower, partition_by)):
            raise PrepError(
                f"The table {name} is partitioned by {own}, and output.partition_by is "
                f"{list(partition_by)}. Make them agree, or write a new table."
            )

    def _in_order_of(self, name: str, frame: DataFrame) -> DataFrame:
        """An insert goes by position."""
        theirs = [(column.lower(), dtype) for column, dtype in self.session.table(name).dtypes]
        own = [(column.lower(), dtype) for column, dtype in frame.dtypes]
        if changed := sorted({column for column, _ in set(own) ^ set(theirs)}):
            raise PrepError(
                f"The rows to write differ from the table {name} in the column {listed(changed)}. "
                "Use the model and types that wrote it, or a new table."
            )
        plain = {column: f"c{at}" for at, column in enumerate(own)}
        return frame.toDF(*plain.values()).select(*(plain[column] for column in theirs))

    def _insert(
        self, part: str, frame: DataFrame, place: Place, partition_by: Sequence[str]
    ) -> None:
        name = self._catalog.for_spark(place.path)
        if not self._catalog.exists(place.path):
            self._create(place.path, frame.limit(0), partition_by)
        frame = self._in_order_of(name, frame)
        if self.settings.mode == "append":
            frame.write.insertInto(name)
        else:
            with overridden(self.session, {"spark.sql.sources.partitionOverwriteMode": "dynamic"}):
                frame.write.insertInto(name, overwrite=True)
        self.rows[part] = frame.count()

    def _replace(self, part: str, frame: DataFrame, place: Place, provider: str) -> None:
        name = self._catalog.for_spark(place.path)
        writer = self.writer(frame, ()).format(provider).option("overwriteSchema", "true")
        writer.mode("overwrite").saveAsTable(name)
        self._catalog.set_property(place.path, _JOB, self.job)
        self.rows[part] = self.session.table(name).count()
