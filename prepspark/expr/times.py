"""Builders for dates and timestamps, which read them in a named time zone."""

from __future__ import annotations

import pyarrow as pa

from prepspark.expr.basic import Apply
from prepspark.expr.nodes import Expr, Literal
from prepspark.expr.types import CODE, DATE, INSTANT, STRING, WALL_CLOCK

PARTS_OF_THE_DAY = ("hour", "minute")
PARTS = (
    "year",
    "quarter",
    "month",
    "day",
    "dayofweek",
    "weekday",
    "dayofyear",
    "weekofyear",
    *PARTS_OF_THE_DAY,
)


def _zoned(op: str, dtype: pa.DataType, value: Expr, zone: str) -> Expr:
    return Apply(op, dtype, value, setting=Literal(zone, STRING))


def of_column(value: Expr, zone: str) -> Expr:
    """A column of dates or timestamps, ready for the other builders here."""
    if value.type == DATE:
        return value
    return _zoned("instant" if value.type == INSTANT else "wall_clock", value.type, value, zone)


def _shifted(instant: Expr, zone: str) -> Expr:
    return instant if zone == "UTC" else _zoned("shifted", INSTANT, instant, zone)


def _read(name: str, dtype: pa.DataType, timestamp: Expr, zone: str) -> Expr:
    if timestamp.type == INSTANT:
        return Apply(f"utc_{name}", dtype, _shifted(timestamp, zone))
    return Apply(name, dtype, timestamp)


def as_type(value: Expr, dtype: pa.DataType, zone: str) -> Expr:
    """A date or a timestamp as another. A date stands for its midnight."""
    if value.type == dtype:
        return value
    if dtype == DATE:
        return _read("date", DATE, value, zone)
    if value.type == INSTANT:
        return Apply("without_zone", WALL_CLOCK, _shifted(value, zone))
    clock = Apply("midnight", WALL_CLOCK, value) if value.type == DATE else value
    return clock if dtype == WALL_CLOCK else _zoned("to_instant", INSTANT, clock, zone)


def part(name: str, value: Expr, zone: str) -> Expr:
    """One of the `PARTS` of a date or a timestamp, as Spark's function of that name gives it."""
    if name not in PARTS_OF_THE_DAY:
        return Apply(name, CODE, as_type(value, DATE, zone))
    return _read(name, CODE, as_type(value, INSTANT, zone) if value.type == DATE else value, zone)
