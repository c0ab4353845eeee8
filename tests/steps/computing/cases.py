"""Contract cases for the steps that compute, and for Replace and CleanText."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa

import prepspark as prep
from tests.contract_cases import CITY, GROUP, NUMBERS, Case, N, X

_ROWS = 60
_START = datetime.datetime(2023, 12, 25)
_TIMES = [None, *(_START + datetime.timedelta(minutes=9_973 * at) for at in range(_ROWS - 1))]
_TEXTS = [
    " New  York",
    "new york\n",
    "",
    " \t",
    None,
    "ÉCOLE\u00a0\u3000서울",
    "A\x1fB",
    "${X}",
    "x",
    "ΟΔΟΣ",
]
_ROLES = {"id": np.arange(_ROWS), "y": np.arange(_ROWS) % 2}
DATES = pa.table(
    {
        **_ROLES,
        "at": pa.array(_TIMES, pa.timestamp("us")),
        "on": pa.array([time and time.date() for time in _TIMES]),
    }
)
TEXTS = pa.table({**_ROLES, "text": _TEXTS * (_ROWS // len(_TEXTS))})
_PERIODS = {"week": 53, "weekday": 7, "hour": 24}


def derived(df):
    ratio = (df[X] / df[N]).replace([np.inf, -np.inf], np.nan)
    return df.assign(
        **{N: df[N] * 2 + 1, "ratio": ratio, "size": np.where(ratio > 1, "large", "small")},
        label=df[GROUP].str.upper() + "_" + df[CITY],
    )


def date_parts(parts, cyclical=False):
    def oracle(df):
        for name in ("at", "on"):
            times = pd.to_datetime(df.pop(name)).dt
            for part in parts:
                if name == "on" and part in ("hour", "minute"):
                    continue
                values = times.isocalendar().week if part == "week" else getattr(times, part)
                values = values.astype(float)
                if cyclical and part != "year":
                    df[f"{name}_{part}_sin"] = np.sin(2 * np.pi * values / _PERIODS[part])
                    df[f"{name}_{part}_cos"] = np.cos(2 * np.pi * values / _PERIODS[part])
                else:
                    df[f"{name}_{part}"] = values
        return df

    return oracle


def clean_text(lower):
    def oracle(df):
        # pandas 3 would leave text to Arrow, whose white space and lower case are not Spark's.
        text = df["text"].astype(object).str.replace(r"\s+", " ", regex=True).str.strip()
        return df.assign(text=(text.str.lower() if lower else text).mask(text == ""))

    return oracle


def replaced(name, mapping):
    return lambda df: df.assign(**{name: [mapping.get(value, value) for value in df[name]]})


def logarithms(df):
    return df.assign(**{name: np.log1p(df[name].where(df[name] > -1)) for name in NUMBERS})


_ALL = ["year", "quarter", "month", "week", "day", "day_of_year", "weekday", "hour", "minute"]
_CYCLES = ["year", *_PERIODS]
_SWAP, _MANY = {1: 2, 2: 1, -3: None}, {each: each * 10 or None for each in range(-2, 8)}
_SPELLINGS = {"it's": "${y}", "": None, "Rare": "rare"}

CASES = [
    Case(
        prep.Derive(
            {
                "ratio": "`Sepal.Length` / `a``b`",
                "size": "CASE WHEN ratio > 1 THEN 'large' ELSE 'small' END",
                N: "`a``b` * 2 + 1",
                "label": "concat(upper(G), '_', `도시 name`)",
            }
        ),
        derived,
    ),
    Case(prep.DateParts(parts=_ALL), date_parts(_ALL), table=DATES),
    Case(
        prep.DateParts(parts=_CYCLES, cyclical=True),
        date_parts(_CYCLES, True),
        table=DATES,
        tolerance=1e-14,
    ),
    Case(prep.Log1p(), logarithms, restores=(X,), tolerance=1e-14),
    Case(prep.CleanText(), clean_text(lower=True), table=TEXTS),
    Case(prep.CleanText(lower=False), clean_text(lower=False), table=TEXTS),
    Case(prep.Replace(N, mapping=_SWAP), replaced(N, _SWAP)),
    Case(prep.Replace(N, mapping=_MANY), replaced(N, _MANY)),
    Case(prep.Replace(CITY, mapping=_SPELLINGS), replaced(CITY, _SPELLINGS)),
]
