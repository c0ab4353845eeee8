"""What a config file says of a job's input and output."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from prepspark.columns.names import CaseInsensitive
from prepspark.columns.selectors import as_names
from prepspark.errors import PrepError, listed
from prepspark.jobs.config.parsers import (
    distinct_names,
    filled,
    format_name,
    mapping,
    null_marks,
    scalar,
    table_name,
)
from prepspark.options import boolean, integer, one_of, option

_EXTENSIONS = {
    "csv": "csv",
    "data": "csv",
    "tsv": "csv",
    "txt": "csv",
    "json": "json",
    "jsonl": "json",
    "ndjson": "json",
    "orc": "orc",
    "avro": "avro",
}
_CSV_ONLY = (
    "columns",
    "delimiter",
    "encoding",
    "skip_rows",
    "decimal",
    "date_format",
    "totals_row",
    "units",
)


@dataclass(frozen=True)
class Location:
    """Where data is stored, and in what format.

    Parameters
    ----------
    path : str, optional
        A path or a URI. An input may be a file, a folder or a glob.
    table : str, optional
        A table, as in catalog.schema.name, in place of `path`.
    format : str, optional
        Any of Spark's formats. By default it follows from the path's extension, or is parquet.
    options : dict, optional
        Options for Spark's reader or writer.
    """

    path: str | None = option(None, filled, kw_only=False)
    table: str | None = option(None, table_name)
    format: str | None = option(None, format_name)
    options: Mapping[str, str] = option({}, mapping, repr=False)  # they may hold secrets

    def check_keys(self, given: Collection[str]) -> None:
        if (self.path and self.table) or not (self.path or self.table or self.format):
            raise PrepError("give either path or table.")
        if (only := [key for key in _CSV_ONLY if key in given]) and self.file_format != "csv":
            raise PrepError(
                f"{listed(only)} is for CSV, and the format is {self.file_format!r}. Set "
                "format: csv, or leave it out."
            )

    def lower_case_options(self) -> dict[str, str]:
        """A copy for lookups. `options` keeps each key's case, which a JDBC driver may need."""
        return {key.lower(): value for key, value in self.options.items()}

    @property
    def name(self) -> str:
        return self.path or self.table or f"the {self.format} source"

    @property
    def file_format(self) -> str:
        if self.format:
            return self.format
        name = re.sub(r"\.(gz|bz2|zst|lz4|snappy|deflate)$", "", self.name.lower().rstrip("/"))
        return _EXTENSIONS.get(name.rpartition(".")[2], "parquet") if "." in name else "parquet"


@dataclass(frozen=True)
class Input(Location):
    """The data that a job reads.

    Parameters
    ----------
    types : dict, optional
        A Spark SQL type for each named column. A value that does not fit is an error.
    null_values : list or dict, optional
        The values that mean missing, beside the empty cell: one list, or a list for each column.
    where : str, optional
        A condition in Spark SQL. Only the rows that meet it are read.
    derive : dict, optional
        A Spark SQL formula for each new column, such as a target. For a feature, use the derive
        step.
    columns : list of str, optional
        For CSV: the names of the columns, if the file has no header.
    delimiter : str, optional
        For CSV: the character between values.
    encoding : str, optional
        For CSV: the encoding, such as cp1252, if it is not UTF-8.
    skip_rows : int, optional
        For CSV: the number of lines above the header.
    decimal : {".", ","}, optional
        For CSV: the decimal mark.
    date_format : str, optional
        For CSV: a Spark pattern, such as d/M/yyyy, for dates that are not ISO.
    totals_row : {"drop", "keep"}, optional
        For CSV: what to do if the file ends in a row of totals, or in notes.
    units : dict, optional
        For CSV: the text to take off each named column's numbers, as in {rate: "%"}.
    """

    types: Mapping[str, str] = option({}, mapping)
    null_values: Sequence[str] | Mapping[str, Sequence[str]] = option((), null_marks)
    where: str | None = option(None, filled)
    derive: Mapping[str, str] = option({}, mapping)
    columns: Sequence[str] = option((), distinct_names)
    delimiter: str | None = option(None, scalar)
    encoding: str | None = option(None, filled)
    skip_rows: int | None = option(None, integer(0, 1_000))
    decimal: str | None = option(None, one_of(".", ","))
    date_format: str | None = option(None, filled)
    totals_row: str | None = option(None, one_of("drop", "keep"))
    units: Mapping[str, str] = option({}, mapping)
    # Not a setting: the time that `current_timestamp()` gives in this job, in microseconds.
    moment: int = field(default_factory=lambda: time.time_ns() // 1_000, compare=False, repr=False)

    @property
    def named_columns(self) -> set[str]:
        by_column = self.null_values if isinstance(self.null_values, Mapping) else ()
        return {*self.types, *self.units, *by_column}

    def nulls_of(self, column: str) -> Sequence[str]:
        nulls = self.null_values
        return (CaseInsensitive(nulls).get(column) or ()) if isinstance(nulls, Mapping) else nulls

    def unit_of(self, column: str) -> str:
        return CaseInsensitive(self.units).get(column) or ""

    def no_rows(self) -> PrepError:
        return PrepError(f"{self.name} has no rows. Check its source and any `where`.")


@dataclass(frozen=True)
class Output(Location):
    """Where a job writes the prepared rows.

    Parameters
    ----------
    vector : str, optional
        The name of one pyspark.ml vector column, to write in place of the feature columns.
    partition_by : list of str, optional
        The partition columns, which are never features. An overwrite replaces only the partitions
        that the input has.
    mode : {"overwrite", "append", "error"}, default "overwrite"
        What to do if the output has rows already.
    mixed_models : bool, default False
        Whether to add partitions or rows to an output that another model wrote.
    shrink : bool, default False
        Whether a partition may be replaced with a tenth of its rows or fewer.
    batch_id : str, optional
        The name of an append, so that a retry adds nothing. By default, a hash of the input rows.
    formulas : {"refuse", "escape", "keep"}, default "refuse"
        For CSV: what to do with text that a spreadsheet would run as a formula.
    """

    vector: str | None = option(None, filled)
    partition_by: Sequence[str] = option((), as_names)
    mode: str = option("overwrite", one_of("overwrite", "append", "error"))
    mixed_models: bool = option(False, boolean)
    shrink: bool = option(False, boolean)
    batch_id: str | None = option(None, filled)
    formulas: str = option("refuse", one_of("refuse", "escape", "keep"))
