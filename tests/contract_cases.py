"""For each step: settings to try, and what scikit-learn or pandas gives for them."""

import hashlib
import zlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn import feature_selection, impute
from sklearn import preprocessing as sk

import prepspark as prep

# Awkward names, on purpose.
X, N, TWIN, FLAT = "Sepal.Length", "a`b", "Hours/week ${x}", "flat"
CITY, FLAG, GROUP = "도시 name", "flag", "g"
NUMBERS, CATEGORIES = [X, N, TWIN, FLAT], [CITY, FLAG, GROUP]
ROLES = {"target": "y", "ids": ["id"]}


def _table(rows=120):
    rng = np.random.default_rng(7)
    x = rng.lognormal(1, 1, rows)
    cities = ["it's", "a\\b", "${x}", "", "서울", "rare", "Rare"]
    city = rng.choice(cities, rows, p=[0.3, 0.25, 0.2, 0.1, 0.1, 0.03, 0.02])
    return pa.table(
        {
            "id": np.arange(rows),
            X: pa.array(np.where(rng.random(rows) < 0.05, np.nan, x), mask=rng.random(rows) < 0.05),
            CITY: pa.array(city.tolist(), mask=rng.random(rows) < 0.1),
            N: pa.array(rng.integers(-3, 9, rows), pa.int32(), mask=rng.random(rows) < 0.1),
            FLAG: rng.random(rows) < 0.4,
            TWIN: -2 * x + rng.normal(0, 0.5, rows),
            GROUP: rng.choice(["p", "q", "r"], rows).tolist(),
            FLAT: np.full(rows, 14.62),
            "y": (x + rng.normal(0, 2, rows) > 3).astype(np.int64),
        }
    )


TABLE = _table()


class Case(NamedTuple):
    step: Any
    oracle: Any  # from a pandas table to the prepared table
    restores: tuple | None = None  # the columns that the inverse gives back; None if there is none
    training_oracle: Any = None  # where training rows differ
    table: pa.Table = TABLE  # it has the columns of ROLES
    tolerance: float = 0  # between engines; above 0 only for transcendental functions


def numbers_by(transformer, columns=NUMBERS, by=None):
    def oracle(df):
        df = df.astype(dict.fromkeys(columns, float))
        for _, part in df.groupby(by) if by else [(None, df)]:
            df.loc[part.index, columns] = transformer.fit_transform(part[columns])
        return df

    return oracle


def each_column(function, columns):
    """Apply to each column's values that are present."""
    return lambda df: df.assign(**{name: function(df[name].dropna(), df) for name in columns})


def through(transformer):
    return lambda values, df: pd.Series(
        transformer.fit_transform(values.to_frame())[:, 0], values.index
    )


def one_hot(**options):
    def oracle(df):
        parts = []
        for name in df:
            if name not in CATEGORIES:
                parts.append(df[[name]])
                continue
            present = df[name].dropna()
            encoder = sk.OneHotEncoder(sparse_output=False, **options)
            hot = pd.DataFrame(encoder.fit_transform(present.to_frame()), present.index)
            hot.columns = [
                each.replace("_sklearn", "").replace("True", "true").replace("False", "false")
                for each in encoder.get_feature_names_out()
            ]
            hot = hot.rename(columns={f"{CITY}_rare": f"{CITY}_rare_2"}).reindex(df.index).fillna(0)
            if len(present) < len(df):
                at = hot.shape[1] - hot.columns[-1].endswith("infrequent")
                hot.insert(at, f"{name}_missing", df[name].isna().astype(int))
            parts.append(hot)
        return pd.concat(parts, axis=1)

    return oracle


def with_indicators(df):
    filled = numbers_by(impute.SimpleImputer(strategy="median"))(df)
    for name in (X, N):
        filled.insert(filled.columns.get_loc(name) + 1, f"{name}_missing", df[name].isna() * 1)
    return filled


def normalized(norm):
    def oracle(df):
        unit = pd.DataFrame(sk.normalize(df[NUMBERS].fillna(0), norm), df.index, NUMBERS)
        return df.assign(**unit.where(df[NUMBERS].notna()))

    return oracle


def bounds(values, method):
    if method == "iqr":
        low, high = values.quantile([0.25, 0.75])
        return low - 1.5 * (high - low), high + 1.5 * (high - low)
    return values.mean() - 3 * values.std(ddof=0), values.mean() + 3 * values.std(ddof=0)


def without_outliers(df):
    return df[np.all([df[c].between(*bounds(df[c], "z")) | df[c].isna() for c in (X, N, TWIN)], 0)]


def crc_bucket(text, buckets):
    return zlib.crc32(text.encode()) * 1_540_483_477 % (2**32 + 15) % buckets


def md5_bucket(text, buckets):
    return int(hashlib.md5(text.encode()).hexdigest()[:15], 16) % buckets


def target_encoded(smooth, out_of_fold, kind="binary"):
    def oracle(df):
        values = df[CATEGORIES].astype(str)
        fold = np.array([md5_bucket(f"fold::{each}", 5) for each in df["id"]])
        classes = sorted(set(df["y"])) if kind == "multiclass" else [None]
        encoded = np.empty((len(df), len(CATEGORIES) * len(classes)))
        for held in [fold == k for k in range(5)] if out_of_fold else [np.ones(len(df), bool)]:
            used = ~held if out_of_fold else held
            encoder = sk.TargetEncoder(smooth=smooth, target_type=kind)
            encoded[held] = encoder.fit(values[used], df["y"][used]).transform(values[held])
        outputs, prepared = iter(encoded.T), {}
        for name in df:
            if name not in CATEGORIES:
                prepared[name] = df[name]
                continue
            prepared |= {f"{name}_{each}" if each else name: next(outputs) for each in classes}
        return pd.DataFrame(prepared)

    return oracle


def target_encoder_case(target, kind):
    table = TABLE.set_column(TABLE.num_columns - 1, "y", pa.array(target))
    plain, out_of_fold = (target_encoded(3.0, each, kind) for each in (False, True))
    return Case(prep.TargetEncoder(smooth=3), plain, None, out_of_fold, table)


def modes_by_group(df):
    def filled(values):
        return values.fillna(values.mode().iloc[0])

    return df.assign(**{name: df.groupby(GROUP)[name].transform(filled) for name in (CITY, N)})


def beside_its_source(df):
    df.insert(2, f"{X}_z", sk.StandardScaler().fit_transform(df[[X]])[:, 0])
    return df


def varied(df):
    kept = feature_selection.VarianceThreshold(12).fit(df[NUMBERS]).get_support()
    return df.drop(columns=np.array(NUMBERS)[~kept])


def strengths(df):
    return df[[X, N, TWIN]].corrwith(df["y"]).abs()


def binned(strategy):
    options = {"strategy": strategy, "quantile_method": "averaged_inverted_cdf"}
    return each_column(through(sk.KBinsDiscretizer(4, encode="ordinal", **options)), [X, TWIN])


def unchanged(df):
    return df


_CLEAN = {X: "sepal_length", N: "a_b", TWIN: "hours_week_x", CITY: "ub3c4uc2dc_name"}
_SPREAD = [X, N, TWIN]
CASES = [
    Case(prep.Select([X, CITY]), lambda df: df[["id", X, CITY, "y"]]),
    Case(prep.Drop(prep.numeric() - [N]), lambda df: df.drop(columns=[X, TWIN, FLAT])),
    Case(prep.CleanNames(), lambda df: df.rename(columns=_CLEAN)),
    Case(prep.DropMissing(), unchanged, training_oracle=lambda df: df.dropna()),
    Case(prep.Imputer(), numbers_by(impute.SimpleImputer())),
    Case(prep.Imputer(strategy="median", add_indicator=True), with_indicators),
    Case(
        prep.Imputer(strategy="median", by=GROUP),
        numbers_by(impute.SimpleImputer(strategy="median"), by=GROUP),
    ),
    Case(prep.Imputer(strategy="most_frequent"), lambda df: df.fillna(df.mode().iloc[0])),
    Case(
        prep.Imputer([N, CITY], strategy="constant", fill_value={N: -1, CITY: "?"}),
        lambda df: df.fillna({N: -1, CITY: "?"}),
    ),
    Case(prep.Imputer([CITY, N], strategy="most_frequent", by=GROUP), modes_by_group),
    Case(prep.OutlierFilter(), unchanged, training_oracle=without_outliers),
    Case(
        prep.OutlierFilter(method="iqr", action="clip"),
        each_column(lambda x, df: x.clip(*bounds(x, "iqr")), _SPREAD),
    ),
    Case(
        prep.OutlierFilter(action="null"),
        each_column(lambda x, df: x[x.between(*bounds(x, "z"))], _SPREAD),
    ),
    Case(prep.OneHotEncoder(), one_hot(), tuple(CATEGORIES)),
    Case(prep.OneHotEncoder(drop="if_binary"), one_hot(drop="if_binary"), tuple(CATEGORIES)),
    Case(
        prep.OneHotEncoder(min_frequency=8, max_categories=5),
        one_hot(min_frequency=8, max_categories=5),
        (FLAG, GROUP),
    ),
    Case(
        prep.LabelEncoder(),
        each_column(through(sk.OrdinalEncoder()), CATEGORIES),
        tuple(CATEGORIES),
    ),
    Case(
        prep.LabelEncoder([CITY, N], max_categories=4),
        each_column(through(sk.OrdinalEncoder(max_categories=4)), [CITY, N]),
        (),
    ),
    Case(
        prep.FrequencyEncoder(),
        each_column(lambda x, df: x.map(x.value_counts() / len(df)), CATEGORIES),
    ),
    Case(
        prep.HashEncoder([CITY, GROUP], n_buckets=7),
        each_column(lambda x, df: x.map(lambda v: crc_bucket(v, 7)), [CITY, GROUP]),
    ),
    Case(prep.TargetEncoder(), target_encoded(20.0, False), None, target_encoded(20.0, True)),
    Case(
        prep.TargetEncoder(smooth="auto"),
        target_encoded("auto", False),
        None,
        target_encoded("auto", True),
    ),
    target_encoder_case(np.random.default_rng(1).choice(list("abc"), len(TABLE)), "multiclass"),
    target_encoder_case(np.random.default_rng(1).normal(50, 9, len(TABLE)), "continuous"),
    Case(prep.KBinsDiscretizer([X, TWIN], n_bins=4), binned("quantile")),
    Case(prep.KBinsDiscretizer([X, TWIN], n_bins=4, strategy="uniform"), binned("uniform")),
    Case(prep.StandardScaler(), numbers_by(sk.StandardScaler()), tuple(NUMBERS)),
    Case(prep.StandardScaler(X, suffix="_z"), beside_its_source),
    *(
        Case(prep.StandardScaler(**x), numbers_by(sk.StandardScaler(**x)), tuple(NUMBERS))
        for x in ({"with_mean": False}, {"with_std": False})
    ),
    Case(prep.StandardScaler(by=GROUP), numbers_by(sk.StandardScaler(), by=GROUP), tuple(NUMBERS)),
    Case(
        prep.MinMaxScaler(feature_range=(-1, 1)),
        numbers_by(sk.MinMaxScaler((-1, 1))),
        tuple(NUMBERS),
    ),
    Case(prep.RobustScaler(), numbers_by(sk.RobustScaler()), tuple(NUMBERS)),
    Case(
        prep.RobustScaler(quantile_range=(10, 90), by=GROUP),
        numbers_by(sk.RobustScaler(quantile_range=(10, 90)), by=GROUP),
        tuple(NUMBERS),
    ),
    Case(prep.MaxAbsScaler(), numbers_by(sk.MaxAbsScaler()), tuple(NUMBERS)),
    Case(prep.Normalizer(), normalized("l2")),
    Case(prep.Normalizer(norm="l1"), normalized("l1")),
    Case(prep.Normalizer(norm="max"), normalized("max")),
    Case(prep.VarianceThreshold(threshold=12), varied),
    Case(prep.CorrelationSelector(k=2), lambda df: df.drop(columns=[FLAT, strengths(df).idxmin()])),
    Case(prep.DropCorrelated(), lambda df: df.drop(columns=strengths(df)[[X, TWIN]].idxmin())),
]
