"""JDBC, and other outputs that can only be added to, such as Kafka or a Hudi folder."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from pyspark.sql import DataFrame

from prepspark.errors import PrepError, listed
from prepspark.jobs.write.batch import Batch
from prepspark.jobs.write.counted import Receipt, is_appended
from prepspark.jobs.write.destination import Destination, Written
from prepspark.jobs.write.jdbc import JdbcTable, Ledger
from prepspark.storage.locate import locate_to_read
from prepspark.storage.ownership import require_own
from prepspark.storage.place import Place
from prepspark.storage.single_files import SingleFile

_POSTGRES_NAME_BYTES = 63


class AppendOnly(Destination):
    passes = 2

    def places(self) -> list[Place]:
        return [locate_to_read(self.settings.path, self.session)] if self.settings.path else []

    def check(self) -> None:
        if self.settings.mode == "overwrite" or len(self.parts) > 1:
            raise PrepError(
                f"The format {self.settings.format} offers no safe way to replace or split. Set "
                "output.mode to append or error, and use no `split`; or write Parquet, Delta or "
                "Iceberg."
            )
        for folder in self.places():
            if not (folder / ".hoodie").kind():
                require_own(folder, "a Hudi table", foreign=folder.children())

    def publish(self, batch: Batch, files: Sequence[SingleFile]) -> dict[str, Written]:
        settings, rows = self.settings, batch.rehearse()[""]
        writer = batch.first.write.format(str(settings.format)).options(**settings.options)
        writer = writer.partitionBy(*batch.partition_by) if batch.partition_by else writer
        writer = writer.mode(settings.mode)
        writer.saveAsTable(settings.table) if settings.table else writer.save(settings.path)
        for file in files:
            file.put()
        return {"": Written(rows)}


class Database(AppendOnly):
    """A JDBC table. Unless `numPartitions` is set, one connection writes in one transaction."""

    def _option(self, key: str) -> str:
        return self.settings.lower_case_options().get(key, "")

    @cached_property
    def _table(self) -> JdbcTable:
        return JdbcTable(self.session, self._option("dbtable"), self.settings.options)

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self._table)

    def check(self) -> None:
        super().check()
        self.refuse_vector("A database table")
        if absent := [key for key in ("url", "dbtable") if not self._option(key)]:
            raise PrepError(f"JDBC needs {listed(absent)} in output.options. Add it.")
        held = self._table.rows()
        if held is not None and self.settings.mode == "error" and not held.isEmpty():
            last = self._ledger.last(self.key)
            if last is None or last.is_finished:
                self.refuse_existing(f"The table {self._table.name}")

    def check_names(self, names: Sequence[str]) -> None:
        if not self._option("url").startswith("jdbc:postgresql:"):
            return
        # PostgreSQL truncates a long name silently, and the next append cannot find that column.
        if long := [name for name in names if len(name.encode()) > _POSTGRES_NAME_BYTES]:
            raise PrepError(
                f"PostgreSQL keeps only {_POSTGRES_NAME_BYTES} bytes of a name, so it would cut "
                f"{listed(long, 3)}. Give the source column a shorter name, or use label_encoder."
            )

    def publish(self, batch: Batch, files: Sequence[SingleFile]) -> dict[str, Written]:
        name, held = f"The table {self._table.name}", self._table.rows()
        count = 0 if held is None else self._table.count()
        earlier = {"": models} if (models := self._ledger.models(count)) else {}
        self.models_after(name, earlier, batch.fingerprint, lambda: [""], lambda: [""])
        receipt = self._ledger.last(self.key)
        is_repeat = held is not None and self._has_batch(batch, held, count, receipt)
        if not (receipt and is_repeat):
            if count:
                self.refuse_existing(name)
            receipt = Receipt.of(batch, count, batch.rehearse()[""])
            self._ledger.add(self.key, receipt)
            # The shuffle makes Spark prepare every row, in parallel, before it sends the first.
            self._table.append(batch.first.repartition(int(self._option("numpartitions") or 1)))
        for file in files:
            file.put()
        if not receipt.is_finished:
            self._ledger.add(self.key, receipt._replace(is_finished=True))
        return {"": self.written(receipt.rows, is_repeat)}

    def _has_batch(self, batch: Batch, held: DataFrame, count: int, last: Receipt | None) -> bool:
        if last and self._ledger.is_newest(last) and last.is_all_there(batch, count):
            return True  # the row count settles it, so the table need not be read
        # A database may round a time, so that it no longer equals the one that was sent.
        times = [name for name, dtype in batch.columns.items() if dtype.startswith("timestamp")]
        return is_appended(self._table.name, batch, batch.first.drop(*times), held, count, last)
