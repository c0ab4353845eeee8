"""A column of each plain type, and the labels of its values."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa

TYPED = {
    "int8": (pa.array([3, None, -1], pa.int8()), ["-1", "3"]),
    "int16": (pa.array([3, None, -1], pa.int16()), ["-1", "3"]),
    "int32": (pa.array([3, None, -1], pa.int32()), ["-1", "3"]),
    "int64": (pa.array([2**62 + 1, None, 2**62]), [str(2**62), str(2**62 + 1)]),
    "float32": (pa.array([2, None, 0.1], pa.float32()), ["0.1", "2"]),
    "float64": (pa.array([1e300, None, -1e-7]), ["-1e-07", "1e+300"]),
    "decimal": (pa.array([Decimal("2.00"), None, Decimal("0.10")]), ["0.1", "2"]),
    "boolean": (pa.array([True, None, False]), ["false", "true"]),
    "string": (pa.array(["b", None, "B"]), ["B", "b_2"]),
    "date": (
        pa.array([dt.date(2027, 1, 2), None, dt.date(1999, 1, 1)]),
        ["1999-01-01", "2027-01-02"],
    ),
}
