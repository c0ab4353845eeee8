"""Ten formulas: on Spark beside the same SQL by hand, and for one row beside scikit-learn."""

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn import compose, impute, pipeline, preprocessing

import prepspark as prep
from benchmarks import tables
from benchmarks.local import HEADER, _microseconds
from benchmarks.timing import drain, race, ratio, table
from prepspark.jobs.session_settings import overridden

ZONE = "America/New_York"
FORMULAS = {
    "speed": "distance / air_time * 60",
    "log_distance": "ln(distance)",
    "late": "greatest(delay, 0)",
    "free_seats": "seats - passengers",
    "load": "round(passengers / seats, 2)",
    "hour": "hour(departs)",
    "weekend": "CAST(dayofweek(departs) IN (1, 7) AS int)",
    "days_ahead": "datediff(departs, booked)",
    "haul": "CASE WHEN distance < 500 THEN 'short' WHEN distance < 2000 THEN 'mid' ELSE 'long' END",
    "airline": "upper(substr(flight, 1, 2))",
}


def flights(rng, rows):
    seats = rng.integers(50, 300, rows)
    departs = np.datetime64("2024-01-01", "us") + rng.integers(0, 365 * 86_400 * 10**6, rows)
    codes = [f"{airline}{number}" for airline in ("aa", "DL", "ua", "B6") for number in range(500)]
    return {
        "distance": rng.uniform(100, 3_000, rows),
        "air_time": pa.array(rng.uniform(30, 400, rows), mask=rng.random(rows) < 0.03),
        "delay": pa.array(rng.normal(5, 30, rows), mask=rng.random(rows) < 0.03),
        "seats": seats,
        "passengers": rng.integers(0, seats),
        "departs": pa.array(departs, pa.timestamp("us", "UTC")),
        "booked": departs.astype("datetime64[D]") - rng.integers(1, 200, rows),
        "flight": pa.array(codes).take(rng.integers(0, len(codes), rows)),
    }


def _in_pandas(df):
    """The same formulas, as a FunctionTransformer would hold them."""
    departs = df["departs"].dt.tz_convert(ZONE).dt
    distance = df["distance"]
    columns = [
        distance / df["air_time"] * 60,
        np.log(distance),
        np.fmax(df["delay"], 0),
        df["seats"] - df["passengers"],
        (df["passengers"] / df["seats"]).round(2),
        departs.hour,
        (departs.weekday >= 5).astype(int),
        (departs.tz_localize(None).dt.normalize() - pd.to_datetime(df["booked"])).dt.days,
        np.select([distance < 500, distance < 2000], ["short", "mid"], "long"),
        df["flight"].str[:2].str.upper(),
    ]
    return pd.DataFrame(dict(zip(FORMULAS, columns, strict=True)))


def _on_spark(spark, rows):
    frame = spark.read.parquet(str(tables.parquet(flights, rows)))
    plain = {name: FORMULAS[name] for name in ("speed", "log_distance", "late", "free_seats")}
    for title, formulas in {"all ten": FORMULAS, "the first four, all arithmetic": plain}.items():
        steps = [prep.Derive(formulas), prep.Select(list(formulas))]
        model = prep.Pipeline(steps, time_zone=ZONE).fit(frame)
        sql = [f"{formula} AS {name}" for name, formula in formulas.items()]
        contenders = {
            "ours": lambda model=model: model.transform(frame),
            "by hand": lambda sql=sql: frame.selectExpr(*sql),
        }
        with overridden(spark, {"spark.sql.session.timeZone": ZONE}):
            ours, by_hand = (make().limit(1_000).collect() for make in contenders.values())
            assert ours == by_hand
            times = race({name: lambda f=f: drain(f()) for name, f in contenders.items()}, 5)
        yield [title, *times.values(), f"{times['ours'].median / times['by hand'].median:.2f}x"]


def _one_row():
    frame = pa.table(flights(np.random.default_rng(0), 10_000)).to_pandas()
    *numbers, haul, airline = FORMULAS
    usual = [prep.Imputer(strategy="median"), prep.StandardScaler(), prep.OneHotEncoder()]
    steps = [prep.Derive(FORMULAS), prep.Select(list(FORMULAS)), *usual]
    model = prep.Pipeline(steps, time_zone=ZONE).fit(frame)
    measuring = pipeline.make_pipeline(
        impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler()
    )
    encoding = preprocessing.OneHotEncoder(sparse_output=False)
    theirs = pipeline.make_pipeline(
        preprocessing.FunctionTransformer(_in_pandas),
        compose.make_column_transformer((measuring, numbers), (encoding, [haul, airline])),
    ).fit(frame)
    one, [row] = frame[:1], pa.table(frame[:1]).to_pylist()
    # pandas rounds a half to even and Spark away from zero, which moves the mean of `load`.
    np.testing.assert_allclose(
        list(model.transform_row(row).values()), theirs.transform(one)[0], atol=1e-3
    )
    ours = _microseconds(lambda: model.transform_row(row), 10_000)
    sklearn = _microseconds(lambda: theirs.transform(one), 50)
    yield ["ten formulas, imputing, scaling and one-hot", ours, sklearn, ratio(sklearn, ours)]


def run(spark, rows=5_000_000):
    header = ["formulas", "Derive", "SQL by hand", "takes"]
    table(f"formulas on Spark: {rows:,} rows of Parquet", header, _on_spark(spark, rows))
    table("one row, in microseconds", HEADER, _one_row())
