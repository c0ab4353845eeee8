"""Random formulas, each with the SQL by which Spark gives its answer, and rows to try them on."""

import datetime
import math
import re
from typing import NamedTuple

import pyarrow as pa

# New York changes its clocks at 2:00, Sao Paulo did at midnight, and Lord Howe by half an hour.
ZONES = ["America/New_York", "America/Sao_Paulo", "Australia/Lord_Howe", "UTC"]
_CLOCK_CHANGES = [
    "2024-03-10 07:00", "2024-11-03 06:00", "2050-03-13 07:00", "2100-11-07 06:00",
    "1968-04-28 07:00", "2018-11-04 03:00", "2018-02-18 02:00", "2024-04-06 15:00",
    "2040-10-06 15:30", "2021-01-01 00:00", "1970-01-01 00:00", "2024-02-29 23:00",
]  # fmt: skip
_TEXTS = [
    "", " ", "a", "ab", "a,b,,c", "  New York ", "50%_off", "it's", "a\\b", "${x}", "서울, 부산",
    "Straße", "İstanbul", "ΟΔΟΣ", "😀a😀", "a\nb", "\ta ", "ǅ", "\uff21", "\ufb01n",
]  # fmt: skip
_USUAL = {
    "double": [
        0.0,
        -0.0,
        0.1,
        0.5,
        -0.5,
        1.0,
        -1.0,
        2.5,
        2.675,
        1.005,
        -7.25,
        125.0,
        999.995,
        1e-3,
    ],
    "long": [0, 1, -1, 2, 3, -2, 5, -7, 15, -25, 149, 1_000],
}
_EXTREME = {
    "double": [
        1e308,
        -1e308,
        5e-324,
        1e-300,
        2.0**63,
        2.0**53,
        3e9,
        4e38,
        123456789012345.67,
        math.inf,
        -math.inf,
    ],
    "long": [2**63 - 1, -(2**63), 2**53 + 1, 2**31, -(2**31), 3_037_000_500, -(10**18)],
}
_COLUMNS = {
    "double": ("xy", pa.float64()),
    "long": ("mn", pa.int64()),
    "string": ("st", pa.string()),
    "boolean": ("pq", pa.bool_()),
    "date": ("de", pa.date32()),
    "instant": ("ij", pa.timestamp("us", "UTC")),
    "clock": ("vw", pa.timestamp("us")),
}
USUAL_ROWS, ROWS = 40, 80


def random_table(rng):
    """Its first `USUAL_ROWS` have no value on which arithmetic overflows."""

    def value(kind, row):
        if rng.random() < 0.1:
            return None
        if kind in _USUAL:
            is_extreme = row >= USUAL_ROWS and rng.random() < 0.5
            return rng.choice((_EXTREME if is_extreme else _USUAL)[kind])
        if kind in ("string", "boolean"):
            return rng.choice(_TEXTS if kind == "string" else [True, False])
        # A row's times lie around one change of the clocks, by UTC or by some zone's clocks.
        time = datetime.datetime.fromisoformat(_CLOCK_CHANGES[row % len(_CLOCK_CHANGES)])
        time += datetime.timedelta(minutes=30 * rng.randint(-3, 3), microseconds=-rng.randint(0, 1))
        if kind == "instant":
            return time.replace(tzinfo=datetime.timezone.utc)
        time += datetime.timedelta(hours=rng.choice([-5, -4, -3, -2, 0, 11]))
        return time if kind == "clock" else time.date()

    values = {
        name: pa.array([value(kind, row) for row in range(ROWS)], dtype)
        for kind, (names, dtype) in _COLUMNS.items()
        for name in names
    }
    return pa.table({"id": range(ROWS), **values})


class Formula(NamedTuple):
    text: str
    # The same, with each undefined step made null. Spark alone gives NaN, or wraps around.
    reference: str
    level: int = 0  # how loosely its outermost operator binds
    is_plain: bool = True  # whether Spark's answer to the text itself is right on the usual rows
    is_exact: bool = True  # False if it ends in a transcendental function


class _Rule(NamedTuple):
    text: str  # with a place such as <long> for each argument, or <long:2> for one that binds so
    reference: str | None = None  # with {0}, {1} for those
    level: int = 0
    is_plain: bool = True


_PRODUCT, _SUM, _TEST, _NOT, _AND, _OR = range(1, 7)
_PLACE = re.compile(r"<([a-z]+)(?::(\d))?>")


def _finite(sql):
    return f"nanvl(({sql}) % double('inf'), NULL)"


def _of_long_range(function):
    return f"IF(abs({{0}}) < 9223372036854775808D, {function}, NULL)"


def _choices(kind):
    return [
        _Rule(f"if(<boolean>, <{kind}>, <{kind}>)"),
        _Rule(f"coalesce(<{kind}>, <{kind}>, <{kind}>)"),
        _Rule(f"nullif(<{kind}>, <{kind}>)"),
        _Rule(f"least(<{kind}>, <{kind}>)"),
        _Rule(f"GREATEST(<{kind}>, <{kind}>, NULL)"),
        _Rule(f"CASE WHEN <boolean> THEN <{kind}> WHEN <boolean> THEN <{kind}> END"),
        _Rule(f"CASE <long> WHEN 1 THEN <{kind}> ELSE <{kind}> END"),
    ]


def _tests(left, right):
    a, b = f"<{left}:2>", f"<{right}:2>"
    return [
        _Rule(text, level=_TEST)
        for text in (
            *(f"{a} {symbol} {b}" for symbol in ("=", "!=", "<", "<=", ">", ">=", "<=>")),
            f"{a} BETWEEN {b} AND {b}",
            f"{a} NOT IN ({b}, {b})",
            f"{a} IS NULL",
        )
    ]


_OPERATORS = [("+", _SUM, "add"), ("-", _SUM, "subtract"), ("*", _PRODUCT, "multiply")]
_PARTS = ("year", "quarter", "month", "day", "dayofweek", "weekday", "dayofyear", "weekofyear")
_TIMES = ("date", "instant", "clock")
_RULES = {
    "double": [
        *(
            _Rule(f"<{a}:{level}> {op} <{b}:{level - 1}>", _finite(f"{{0}} {op} {{1}}"), level)
            for op, level, *_ in [*_OPERATORS, ("/", _PRODUCT), ("%", _PRODUCT)]
            for a, b in [("double", "double"), ("double", "long"), ("long", "double")]
        ),
        _Rule("<long:1> / <long:0>", _finite("{0} / {1}"), _PRODUCT),
        _Rule("<double:1> * 0.1", _finite("{0} * 0.1"), _PRODUCT),
        _Rule("- <double:0>"),
        _Rule("abs(<double>)"),
        _Rule("sign(<double>)"),
        _Rule("sign(<long>)"),
        _Rule("sqrt(<double>)", _finite("sqrt({0})"), is_plain=False),
        *(_Rule(f"round(<double>{digits})") for digits in ("", ", 1", ", 2", ", -1", ", 15")),
        _Rule("CAST(<long> AS double)"),
        _Rule("CAST(<boolean> AS double)"),
        _Rule("CAST(CAST(<double> AS float) AS double)", _finite("double(float({0}))")),
        _Rule("CAST(CAST(<double> AS decimal(5, 2)) AS double)"),
        _Rule("coalesce(<long>, <double>)"),
        *_choices("double"),
    ],
    "long": [
        *(
            _Rule(
                f"<long:{level}> {op} {'n' if op == '*' else '<long:1>'}",
                f"try_{name}(bigint({{0}}), {'n' if op == '*' else '{1}'})",
                level,
            )
            for op, level, name in _OPERATORS * 2
        ),
        _Rule("<long:1> % <long:0>", level=_PRODUCT),
        _Rule("- <long:0>", "try_subtract(0L, {0})"),
        _Rule("abs(<long>)", "try_cast(abs(CAST({0} AS decimal(20))) AS bigint)"),
        _Rule("round(<long>, -1)", "try_cast(round(CAST({0} AS decimal(20)), -1) AS bigint)"),
        _Rule("floor(<long>)"),
        _Rule("floor(<double>)", _of_long_range("floor({0})"), is_plain=False),
        _Rule("ceil(<double>)", _of_long_range("ceil({0})"), is_plain=False),
        _Rule("CAST(<double> AS bigint)", _of_long_range("bigint({0})"), is_plain=False),
        _Rule("CAST(<double> AS int)", "try_cast({0} AS int)", is_plain=False),
        _Rule("CAST(<long> AS tinyint)", "try_cast({0} AS tinyint)", is_plain=False),
        _Rule("CAST(<boolean> AS int)"),
        _Rule("length(<string>)"),
        *(_Rule(f"{part}(<time>)") for part in _PARTS),
        *(_Rule(f"{part}(<{kind}>)") for part in ("hour", "minute") for kind in _TIMES),
        _Rule("datediff(<time>, <time>)"),
        _Rule("datediff(<time>, '2020-01-01')"),
        *_choices("long"),
    ],
    "string": [
        *(_Rule(f"{name}(<string>)") for name in ("lower", "upper", "trim")),
        _Rule("substr(<string>, <long>)", "substr({0}, try_cast({1} AS int))"),
        _Rule(
            "substr(<string>, <long>, <long>)",
            "substr({0}, try_cast({1} AS int), try_cast({2} AS int))",
        ),
        _Rule("substr(<string>, 2, 3)"),
        _Rule("concat(<string>, <string>, <string>)"),
        _Rule("concat(<long>, '_', <boolean>, <date>)"),
        _Rule("replace(<string>, <string>, <string>)"),
        _Rule("replace(<string>, 'a')"),
        _Rule("split_part(<string>, ',', -2)"),
        _Rule(
            "split_part(<string>, <string>, <long>)",
            "split_part({0}, {1}, nullif(try_cast({2} + int({2} = -2147483648) AS int), 0))",
            is_plain=False,
        ),
        *_choices("string"),
    ],
    "boolean": [
        *_tests("double", "double"),
        *_tests("long", "long"),
        *_tests("long", "double"),
        *_tests("string", "string"),
        *_tests("time", "time"),
        *_tests("time", "time"),
        _Rule("<boolean:2> < <boolean:2>", level=_TEST),
        _Rule("<long:2> = <long:2> < <boolean:2> IS NULL", level=_TEST),
        _Rule("<time> >= '2024-11-03 01:30:00'", level=_TEST),
        _Rule("<long:2> IN (0, 1, -2, 5, 2147483648)", level=_TEST),
        _Rule("<double:2> IN (0, 1, 0.5D, NULL)", level=_TEST),
        _Rule("<string> IS NOT NULL", level=_TEST),
        *(
            _Rule(f"<string> {test}", level=_TEST)
            for test in (
                "LIKE '%a%'",
                "NOT LIKE '_'",
                r"LIKE '%\%\_%'",
                "LIKE 'a_b'",
                r"LIKE 'a\\\\b'",
            )
        ),
        *[_Rule("NOT <boolean:4>", level=_NOT)] * 4,
        *[_Rule("<boolean:5> AND <boolean:4>", level=_AND)] * 8,
        *[_Rule("<boolean:6> OR <boolean:5>", level=_OR)] * 8,
        _Rule("CAST(<double> AS boolean)"),
        *_choices("boolean"),
    ],
    "date": _choices("date"),
    "clock": [*_choices("clock"), _Rule("coalesce(<date>, <clock>)")],
    "instant": [*_choices("instant"), *[_Rule("coalesce(<time>, <instant>)")] * 3],
}
# Engines may differ in the last digit of these, which another operation could make large.
_TRANSCENDENTAL = [
    *(
        _Rule(f"{name}(<double>)", _finite(f"{name}({{0}})"), is_plain=name != "exp")
        for name in ("exp", "ln", "log1p", "log10", "sin", "cos")
    ),
    _Rule("ln(<long>)"),
    _Rule("pow(<double>, <double>)", _finite(f"pow({{0}}, {_finite('{1}')})"), is_plain=False),
    _Rule("pow(<long>, 2)"),
]
_CONSTANTS = {
    "double": ["0D", "2.5D", "-1e0", "1e-3", "pi()"],
    "long": ["0", "1", "2", "-3", "10", "7L"],
    "string": ["''", "'a'", "','", '"it\'s"', r"'a\\b'", r"'\t\u00df'", "'서울'", "' '"],
    "boolean": ["true", "FALSE"],
    "date": ["DATE '2018-11-04'"],
    "instant": ["TIMESTAMP '2024-03-10 02:30:00'", "TIMESTAMP '2024-11-03 01:30:00.5'"],
    "clock": ["TIMESTAMP_NTZ '2050-03-13 02:00:00'"],
}


def random_formula(rng, depth=3):
    if rng.random() < 0.1:
        return _expand(rng, rng.choice(_TRANSCENDENTAL), depth)._replace(is_exact=False)
    [kind] = rng.choices(list(_RULES), [8, 8, 5, 8, 1, 1, 1])
    return _expand(rng, rng.choice(_RULES[kind]), rng.randint(1, depth))


def _argument(rng, kind, depth):
    kind = rng.choice(_TIMES) if kind == "time" else kind
    if depth and rng.random() < 0.6:
        return _expand(rng, rng.choice(_RULES[kind]), depth)
    leaf = rng.choice(_CONSTANTS[kind] if rng.random() < 0.25 else _COLUMNS[kind][0])
    return Formula(leaf, leaf)


def _expand(rng, rule, depth):
    args = []

    def place(match):
        args.append(arg := _argument(rng, match[1], depth - 1))
        # Only where SQL needs them, so that the parser's precedence is tried too.
        return f"({arg.text})" if arg.level > int(match[2] or _OR) else arg.text

    text = _PLACE.sub(place, rule.text)
    reference = rule.reference or _PLACE.sub("{}", rule.text)
    return Formula(
        text,
        reference.format(*(f"({arg.reference})" for arg in args)),
        rule.level,
        rule.is_plain and all(arg.is_plain for arg in args),
    )
