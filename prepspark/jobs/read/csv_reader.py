"""Reads CSV. Spark parses every cell as text, and strict casts then give the types."""

from __future__ import annotations

import codecs
import logging
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import reduce
from typing import Any
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession, functions

from prepspark.columns.names import respelled
from prepspark.engines.spark import SparkFrame
from prepspark.errors import PrepError, listed
from prepspark.expr import literals, types
from prepspark.expr.nodes import Column
from prepspark.jobs.config.settings import Input
from prepspark.jobs.failures import analysed
from prepspark.jobs.read.casts import raising, strict_cast, without
from prepspark.jobs.read.csv_layout import CsvLayout
from prepspark.jobs.read.csv_survey import TOTAL, Hints, Survey, survey
from prepspark.jobs.read.csv_types import TEXT, Reading, TypeChooser
from prepspark.stats.base import RowCount
from prepspark.stats.scan import Request, Scan
from prepspark.stats.spellings import Shapes, Spellings

log = logging.getLogger("prepspark")

_RFC_4180 = {
    "escape": '"',
    "ignoreleadingwhitespace": "true",
    "ignoretrailingwhitespace": "true",
    "unescapedquotehandling": "RAISE_ERROR",
    "maxcolumns": "100000",
}
_JAVA_ENCODINGS = {
    "cp949": "ms949",
    "cp932": "ms932",
    "utf-8-sig": "utf-8",
    "mac-roman": "MacRoman",
}
_JAVA_ENCODINGS |= {"iso8859-1": "iso-8859-1", "utf-16-le": "utf-16le", "utf-16-be": "utf-16be"}
_FILE = "_metadata.file_path"


class NoHeader(PrepError):
    def __init__(self, file: str, layout: CsvLayout) -> None:
        super().__init__(
            f"{unquote(file)} starts with {listed(layout.names, 4)}, which looks like data and "
            "not a header. List the names in input.columns, or if it is the header, set "
            "input.options.header to true."
        )
        self.width = len(layout.names)


class CsvFiles:
    """The files of an input, as a table of text."""

    def __init__(
        self, session: SparkSession, path: str, settings: Input, spelled: Collection[str]
    ) -> None:
        self._session, self._path, self._settings = session, path, settings
        self._options = {key.lower(): value for key, value in settings.options.items()}
        encoding = settings.encoding or self._option("encoding", "charset") or "utf-8"
        try:
            self._encoding = codecs.lookup(encoding).name
        except LookupError:
            raise PrepError(
                f"input.encoding: {encoding!r} is unknown. Use one such as utf-8, cp1252 or cp949."
            ) from None
        self._delimiter = settings.delimiter or self._option("sep", "delimiter")
        self._header = (self._option("header") or "").lower()
        self._is_wide = self._encoding.startswith(("utf-16", "utf-32"))
        self._has_usual_quotes = {self._options.get(key, '"') for key in ("quote", "escape")} == {
            '"'
        }
        self._partitions: list[str] = []
        self._prunes = False
        self._survey = self._surveyed()
        self.names = respelled(self._common_names(), spelled)

    def _option(self, *keys: str) -> str | None:
        given = [self._options.pop(key) for key in keys if key in self._options]
        return given[0] if given else None

    def _surveyed(self) -> Survey:
        reader = self._session.read.options(**self._options)
        lines = reader.schema("_prepspark_line string").text(self._path, wholetext=self._is_wide)
        self._partitions = lines.columns[1:]
        if self._settings.where and self._partitions:
            with suppress(AnalysisException):  # it reads more than the folders' names
                lines, self._prunes = analysed(lines.where(self._settings.where)), True
        if comment := self._options.get("comment"):
            lines = lines.where(~functions.col("_prepspark_line").startswith(comment))
        parts = [_FILE, "_metadata.file_block_start", "CAST(_prepspark_line AS binary) AS line"]
        delimiter = self._delimiter and self._delimiter.replace("\\t", "\t")
        hints = (self._settings.columns, self._settings.skip_rows, self._has_usual_quotes)
        found = survey(lines.selectExpr(*parts), Hints(self._encoding, delimiter, *hints))
        if not found.files:
            raise PrepError(f"{self._settings.name} has no rows. Check its source and any `where`.")
        if found.totalled and not self._settings.totals_row:
            raise PrepError(
                f"The last row of {unquote(found.totalled[0])} looks like a row of totals. Set "
                "input.totals_row to drop, or to keep if it is data."
            )
        return found

    def _common_names(self) -> list[str]:
        (first, files), *others = self._survey.files.items()
        for layout, its_files in self._survey.files.items():
            is_doubtful = layout.header_is_data and self._header != "true"
            if not self._settings.columns and (is_doubtful or self._header == "false"):
                raise NoHeader(its_files[0], layout)
        names = _names(first)
        for layout, its_files in others:
            differing = {n.casefold() for n in names} ^ {n.casefold() for n in _names(layout)}
            if named := sorted(name for name in differing if not _is_unnamed(name)):
                raise PrepError(
                    f"{unquote(files[0])} and {unquote(its_files[0])} do not both have the column "
                    f"{listed(named)}. Give every file the same columns, in any order, or narrow "
                    "input.path."
                )
            names += [name for name in _names(layout) if name in differing - set(names)]
        return names

    def _cells(self, layout: CsvLayout, files: list[str]) -> DataFrame:
        """One layout's files: `names` as c0, c1 and so on, then the partition columns."""
        cells = [f"_prepspark_{at}" for at in range(len(layout.names))]
        multiline = self._survey.multiline or self._is_wide or not self._has_usual_quotes
        options = _RFC_4180 | {"multiline": str(multiline)} | self._options
        options |= {
            "sep": layout.delimiter,
            "encoding": _JAVA_ENCODINGS.get(self._encoding, self._encoding),
            "header": str(len(layout.above) == 1 and layout.above[0] == layout.names),
            "enforceschema": "true",
            "mode": "PERMISSIVE",  # so that our own message can show a malformed row
            "columnnameofcorruptrecord": "_prepspark_row",
        }
        schema = ", ".join(f"{name} string" for name in [*cells, "_prepspark_row"])
        frame = self._session.read.options(**options).schema(schema).csv(self._path)
        if self._prunes:
            frame = frame.where(str(self._settings.where))
        if len(self._survey.files) > 1:
            frame = frame.where(functions.col(_FILE).isin(files))

        first = f"nullif(trim(LEADING {literals.string(chr(0xFEFF))} FROM {cells[0]}), '')"
        values = [first, *cells[1:]]
        skipped = [f"coalesce({', '.join(values)}, NULL) IS NULL"]
        # Spark can skip one line at most, so the rows above the data are known by their cells.
        for row in layout.above:
            pairs = zip(values, row, strict=False)
            same = [f"coalesce(trim({x}), '') = {literals.string(cell)}" for x, cell in pairs][:20]
            if options["header"] == "False" or len(row) > 1:
                skipped.append(" AND ".join(same))
        if self._survey.totalled and self._settings.totals_row == "drop":
            is_total = f"{first} RLIKE {literals.string(f'(?iu)^({TOTAL}):?$')}"
            in_file = f"{_FILE} IN ({', '.join(map(literals.string, self._survey.totalled))})"
            skipped.append(f"{in_file} AND {is_total}")
        malformed = raising(
            f"A row does not have {len(cells)} cells: ",
            f"concat(left(_prepspark_row, 300), ' (in ', {_FILE}, ')')",
            ". Mend the row, quote the cells that hold the delimiter, or set input.delimiter.",
        )
        drops = self._options.get("mode", "").upper() == "DROPMALFORMED"
        frame = frame.where(
            f"CASE WHEN ({') OR ('.join(skipped)}) THEN false WHEN _prepspark_row IS NULL THEN true"
            f" ELSE {'false' if drops else malformed} END"
        )

        own = dict(zip(_names(layout), values, strict=True))
        folded = {name.casefold(): value for name, value in own.items()}
        nothing = "CAST(NULL AS string)"
        picked = [own.get(name, folded.get(name.casefold(), nothing)) for name in self.names]
        folders = (f"p{at}" for at in range(len(self._partitions)))
        frame = frame.toDF(*cells, "_prepspark_row", *folders)
        return frame.selectExpr(
            *(f"{without(x, self._settings.null_values)} AS c{at}" for at, x in enumerate(picked)),
            *self._folder_columns().values(),
        )

    def _folder_columns(self) -> dict[str, str]:
        """The columns that only the folders' names hold, as in day=2027-01-01."""
        taken = {name.casefold() for name in self.names}
        return {x: f"p{at}" for at, x in enumerate(self._partitions) if x.casefold() not in taken}

    def typed(
        self,
        declared: Mapping[str, str],
        fitted: Mapping[str, str],
        tolerates: Callable[[str], bool],
    ) -> DataFrame:
        """The table with its types. An unclear column stays text if the job `tolerates` that."""
        frames = [self._cells(*each) for each in self._survey.files.items()]
        text = reduce(lambda left, right: left.union(right), frames)
        given = {**fitted, **declared}
        shapes = self._shapes(text, [name for name in self.names if given.get(name) != "string"])
        chooser = TypeChooser(shapes, self._settings, {x.delimiter for x in self._survey.files})

        def reading(name: str) -> Reading:
            if name not in shapes:
                return TEXT
            if name in given:
                return chooser.declared(name, given[name], widens=name not in declared)
            return chooser.inferred(name)

        columns, problems = {}, []
        for at, name in enumerate(self.names):
            if _is_unnamed(name) and shapes.get(name) == {}:
                continue  # left by a delimiter at the end of each line
            try:
                chosen = reading(name)
            except PrepError as error:
                problems += [] if name not in declared and tolerates(name) else [str(error)]
                chosen = TEXT
            present, readied = chosen.of(f"c{at}")
            cast = strict_cast(name, present, chosen.type, readied)
            columns[name] = f"{present if chosen == TEXT else cast} AS o{at}"
        if problems:
            more = [f"In all, {len(problems)} columns are unclear."] if len(problems) > 3 else []
            raise PrepError("\n".join(problems[:3] + more))
        columns |= self._folder_columns()
        return text.selectExpr(*columns.values()).toDF(*columns)

    def _shapes(self, text: DataFrame, names: Collection[str]) -> dict[str, Shapes]:
        log.info("Reading %s once to find its types.", self._settings.name)
        requests = {
            name: Request(Spellings(Column(f"c{at}", types.STRING)))
            for at, name in enumerate(self.names)
            if name in names
        }
        frame = SparkFrame(text)
        scan = Scan([Request(RowCount()), *requests.values()], frame.parallelism)
        values: dict[Request, Any] = scan.combine(frame.gather(scan, "CSV types"))
        if not values:
            raise PrepError(f"{self._settings.name} has no rows. Check its source and any `where`.")
        return {name: values[request] for name, request in requests.items()}


def _names(layout: CsvLayout) -> list[str]:
    return [name or f"_c{at}" for at, name in enumerate(layout.names)]


def _is_unnamed(name: str) -> bool:
    return name.startswith("_c") and name[2:].isdecimal()
