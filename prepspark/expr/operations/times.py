"""Operations on dates and timestamps. None of them reads the session's time zone.

A timestamp with a zone is an instant, and one without is a wall clock. An instant's parts are read
in UTC, so "shifted" first moves it until UTC shows what a zone's clocks did. Those operations that
take a zone have it as a setting.
"""

from __future__ import annotations

import datetime
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.errors import PrepError
from prepspark.expr.operations import zones
from prepspark.expr.operations.base import Op
from prepspark.expr.types import CODE, DATE, INSTANT, LONG, WALL_CLOCK

_MINUTE, _HOUR, _DAY = 60_000_000, 3_600_000_000, 86_400_000_000
# SQL's `div` rounds towards zero, so times before 1970 are first made positive.
_DAYS_BEFORE = 200_000_000


def _of_micros(function: Callable[..., np.ndarray], dtype: pa.DataType) -> Callable[..., pa.Array]:
    """An Arrow form for a NumPy function of microseconds since 1970."""

    def apply(values: pa.Array, *settings: str) -> pa.Array:
        results = function(values.cast(LONG).fill_null(0).to_numpy(), *settings)
        mask = values.is_null().to_numpy(zero_copy_only=False) if values.null_count else None
        return pa.array(results.astype(f"int{dtype.bit_width}"), mask=mask).cast(dtype)

    return apply


def _in_zone(value: datetime.datetime, zone: str) -> datetime.datetime:
    try:
        return value.astimezone(zones.zone_of(zone))
    except OverflowError:
        raise PrepError(
            f"In {zone}, {value} is outside the years 1 to 9999, which Python cannot hold. "
            "Replace it with None."
        ) from None


def _instant(value: datetime.datetime, zone: str) -> datetime.datetime:
    # Python compares two times of one zone by their clocks, so all go to UTC.
    return _in_zone(value if value.tzinfo else value.replace(tzinfo=zones.zone_of(zone)), "UTC")


def _wall_clock(value: datetime.datetime, zone: str) -> datetime.datetime:
    return _in_zone(value, zone).replace(tzinfo=None) if value.tzinfo else value


def _part(sql: str, arrow: Callable[..., Any], python: str) -> Op:
    return Op(sql, lambda dates: arrow(dates).cast(CODE), python)


_date = Op("CAST({0} AS date)", _of_micros(lambda micros: micros // _DAY, DATE), "{0}.date()")
_hour = Op("hour({0})", _of_micros(lambda micros: micros // _HOUR % 24, CODE), "{0}.hour")
_minute = Op("minute({0})", _of_micros(lambda micros: micros // _MINUTE % 60, CODE), "{0}.minute")

OPERATIONS = {
    # A column of timestamps, as a formula reads it. In a row it may hold either kind.
    "instant": Op("{0}", lambda values, zone: values, _instant, is_cheap=True),
    "wall_clock": Op("{0}", lambda values, zone: values, _wall_clock, is_cheap=True),
    "to_instant": Op(
        "make_timestamp(year({0}), month({0}), day({0}), hour({0}), minute({0}),"
        " extract(SECOND FROM {0}), {1})",
        _of_micros(zones.to_utc, INSTANT),
        _instant,
        repeats_args=True,
    ),
    # Only the parts of its result may be read: in Python it is still the same instant.
    "shifted": Op("from_utc_timestamp({0}, {1})", _of_micros(zones.to_local, INSTANT), _in_zone),
    "without_zone": Op(
        "(TIMESTAMP_NTZ '1970-01-01 00:00:00' + INTERVAL '0.000001' SECOND * unix_micros({0}))",
        lambda values: values.cast(LONG).cast(WALL_CLOCK),
        "{0}.replace(tzinfo=None)",
    ),
    "midnight": Op(
        "CAST({0} AS timestamp_ntz)",
        lambda dates: dates.cast(WALL_CLOCK),
        lambda date: datetime.datetime(date.year, date.month, date.day),
    ),
    "date": _date,
    "hour": _hour,
    "minute": _minute,
    "utc_date": _date._replace(
        sql=f"date_from_unix_date(int((unix_seconds({{0}}) + {_DAYS_BEFORE * 86_400}) div 86400"
        f" - {_DAYS_BEFORE}))"
    ),
    "utc_hour": _hour._replace(sql="int(pmod(unix_seconds({0}), 86400) div 3600)"),
    "utc_minute": _minute._replace(sql="int(pmod(unix_seconds({0}), 3600) div 60)"),
    "year": _part("year({0})", pc.year, "{0}.year"),
    "quarter": _part("quarter({0})", pc.quarter, "({0}.month + 2) // 3"),
    "month": _part("month({0})", pc.month, "{0}.month"),
    "day": _part("day({0})", pc.day, "{0}.day"),
    "weekday": _part("weekday({0})", pc.day_of_week, "{0}.weekday()"),
    "dayofweek": _part(
        "dayofweek({0})",
        lambda dates: pc.day_of_week(dates, count_from_zero=False, week_start=7),
        "{0}.isoweekday() % 7 + 1",
    ),
    "dayofyear": _part("dayofyear({0})", pc.day_of_year, "{0}.timetuple().tm_yday"),
    "weekofyear": _part("weekofyear({0})", pc.iso_week, "{0}.isocalendar()[1]"),
    "datediff": Op(
        "datediff({0}, {1})",
        lambda end, start: pc.days_between(start, end).cast(CODE),
        "({0} - {1}).days",
    ),
}
