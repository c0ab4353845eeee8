"""Turns the Spark exceptions that a user can mend into short messages, each with a remedy."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prepspark.errors import UTF8_REMEDY, PrepError, unwrap
from prepspark.storage.java_names import LOCALE_REMEDY

_CHECK_FORMAT = "Set input.format if it is not in that format, or replace the file."
_CHECK_SQL = "Mend the value, or the SQL in input.where or input.derive."
# A pattern to find in Spark's message, and the remedy to add to it.
_CAUSES = {
    r"\[PATH_NOT_FOUND\].*": "Check the path; Spark resolves one with no scheme on its default "
    "file system.",
    r"\[UNABLE_TO_INFER_SCHEMA\][^.]*\.": "It holds no data files. Check the path and the format.",
    r"\[TABLE_OR_VIEW_NOT_FOUND\].*?cannot be found\.": "Check its catalog, schema and name.",
    r"(\[DATA_SOURCE_NOT_FOUND\] )?Failed to find (the )?data source: [\w.]+": "Check the format, "
    "or add its package with --packages.",
    r"No FileSystem for scheme \S+|Class org\.apache\.hadoop\.fs\S+ not found": "Check the URI, or "
    "add its file system's package with --packages.",
    r"\S+ is not a Parquet file[^\n:]*|Malformed ORC file \S+": _CHECK_FORMAT,
    r"\[CANNOT_READ_FILE_FOOTER\].*|\[FAILED_READ_FILE\.CANNOT_READ_FILE_FOOTER\].*": _CHECK_FORMAT,
    r"Unexpected end of input stream|[Nn]ot a gzip file|incorrect header check": "A compressed "
    "file is damaged or cut short. Replace it.",
    r"Checksum error: \S+|could not verify page integrity.*": "The file is damaged. Replace it.",
    r"'utf-8' codec can't decode.*|Invalid UTF-?8.*|(?<=Unknown error: )Wrapping .* failed": (
        f"A text column holds bytes that are not UTF-8. {UTF8_REMEDY}"
    ),
    r"Malformed input or input contains unmappable characters.*": LOCALE_REMEDY,
    r"No space left on device|Disk quota exceeded|The (DiskSpace|NameSpace) quota .*exceeded": (
        "Make room where the output, the model and Spark's temporary files go."
    ),
    r"\[MALFORMED_RECORD_IN_PARSING.*|Malformed records are detected.*": "Mend the record. For "
    "JSON that spans lines, set input.options.multiLine to true.",
    r"\[(CAST_INVALID_INPUT|CAST_OVERFLOW|DIVIDE_BY_ZERO|ARITHMETIC_OVERFLOW)\].*": _CHECK_SQL,
    r"\[(CANNOT_PARSE_TIMESTAMP|INCONSISTENT_BEHAVIOR_CROSS_VERSION|INVALID_DATETIME_PAT).*": (
        "Mend the value, or the date pattern."
    ),
    r"\[UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE\].*": "Choose another output.format, such as parquet.",
    r"\[SCHEMA_NOT_FOUND\].*?cannot be found\.": "Create the schema first.",
    r"\[REQUIRES_SINGLE_PART_NAMESPACE\].*": "Check the catalog's name, and that Spark has it.",
    r"\[LOCATION_ALREADY_EXISTS\].*?already exists": "Move that folder away, or use another name.",
    r"\[DELTA_(VIOLATE_CONSTRAINT|NOT_NULL_CONSTRAINT|EXCEED_CHAR)\w*\].*"
    r"|Null value appeared in non-nullable field.*|\[NOT_NULL_ASSERT_VIOLATION\].*": "Mend those "
    "rows, or change the table's constraint.",
    r"Namespace does not exist: \S+": "Create it first.",
    r"\b(NoSuchBucket|UnknownStoreException)\b.*": "Check the bucket's name, or create it.",
    r"AccessDeniedException: .*": "Check the access key, its secret and its rights.",
    r"Permission denied(: user=.*|\))": "Get the right, or choose another place.",
    r"No suitable driver|(?<=ClassNotFoundException: )\S+Driver\b": "Spark lacks that JDBC driver. "
    "Add its jar with --jars or --packages, and name its class in options.driver.",
    r"\bP?SQL(SyntaxError|Server)?Exception: .*": "Check options.url, the table, the user's "
    "password and rights, and the values.",
    r"\[CONFLICTING_(DIRECTORY|PARTITION).*|Conflicting directory structures detected": "Narrow "
    "input.path to one table, or set input.options.basePath.",
}
# Other errors of Spark SQL on a bad value, recognised by exception class or by SQLSTATE.
_FAILED_SQL = (
    r"\b(?:Spark)?(?:Arithmetic|ArrayIndexOutOfBounds|DateTime|NoSuchElement|NumberFormat)"
    r"Exception: (\[[A-Z_.]+\].*)",
    r"(\[[A-Z_.]+\][^\n]*?) SQLSTATE: (?:22|P0001|23505)",
    r"(\[(?:INVALID_FORMAT|INVALID_PARAMETER_VALUE|DUPLICATED_MAP_KEY|CANNOT_DECODE_URL).*)",
    # An exception that was thrown while Spark evaluated an expression, as its stack trace shows.
    r"Exception: (.*)\n(?:\tat (?:java|jdk|sun|org\.apache\.spark\.sql\.errors)\..*\n)*"
    r"\tat org\.apache\.spark\.sql\.catalyst\.expressions\.",
)


def mendable(error: BaseException) -> PrepError | None:
    """The error as a PrepError, if its cause lies in the config or the data."""
    if ours := unwrap(error):
        return ours
    text = f"{error}\n{_stack_of(error)}"
    for pattern, remedy in _CAUSES.items():
        if found := re.search(pattern, text):
            cause = _trimmed(found[0])
            file = re.search(r"while reading (?:the )?file (\S+?)\.?\s", text)
            place = f" (in {file[1]})" if file and file[1] not in cause else ""
            return PrepError(f"{cause}{place}. {remedy}")
    for pattern in _FAILED_SQL:
        if found := re.search(pattern, text):
            return PrepError(f"{_trimmed(found[1])}. {_CHECK_SQL}")
    return None


def _trimmed(cause: str) -> str:
    return re.sub(r"^\[[A-Z_.]+\] | ?SQLSTATE.*", "", cause)[:400].rstrip(". ")


def _stack_of(error: BaseException) -> str:
    names = ("_stackTrace", "_stacktrace", "stackTrace")
    return "".join(str(getattr(error, name, None) or "") for name in names)


@contextmanager
def about(setting: str) -> Iterator[None]:
    """Turn Spark's parse and analysis errors into a PrepError that names the config's `setting`."""
    from pyspark.errors import AnalysisException, ParseException

    try:
        yield
    except (AnalysisException, ParseException) as error:
        first_line = str(error).strip().splitlines()[0]
        cause = mendable(error) or re.sub(r"^\[[A-Z_.]+\] | ?SQLSTATE.*|;$", "", first_line)
        raise PrepError(f"{setting}: {cause}") from None


def analysed(frame: Any) -> Any:
    """Make Spark analyse the frame now. Spark Connect would raise an error only at an action."""
    # Not `schema`: a filtered frame inherits that without asking the server.
    frame.isStreaming  # noqa: B018
    return frame
