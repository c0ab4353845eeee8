"""A model that is too much for Spark SQL is evaluated in Arrow, and gives the same table."""

import numpy as np
import pandas as pd
import pyspark
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions
from sklearn import decomposition, preprocessing

import prepspark as prep
from prepspark.backends import spark_cost
from prepspark.expr import ops
from prepspark.expr.curves import Interpolation
from prepspark.expr.linear import linear_map
from prepspark.expr.lookup import lookup
from prepspark.expr.nodes import Column
from prepspark.expr.types import DOUBLE, STRING
from tests.backends.test_spark_sql import plan_of

CARRIED = [
    "make_ym_interval(id, 2)",
    "map(id, array(CAST(make_ym_interval(id) AS INTERVAL YEAR)))",
    "make_dt_interval(id, 2)",
    "named_struct('a', id, 'a', 2.5BD)",
    "array(named_struct('t', timestamp'0001-01-01'))",
    "timestamp_ntz'1500-01-01'",
    "X'00'",
    "NULL",
]
if pyspark.__version__ >= "4":
    CARRIED += ["make_interval(id, 2, 0, -3, 0, 0, 1.000001)", "parse_json(string(id))"]
    CARRIED += ["string(id) COLLATE UTF8_LCASE"]


def numbers(width, rows=1_200):
    values = np.random.default_rng(3).lognormal(size=(rows, width))
    return pd.DataFrame(values).add_prefix("n")


def scaled(width):
    return [ops.divide(ops.subtract(Column(str(at), DOUBLE), 1), 2) for at in range(width)]


def curves(width):
    return [Interpolation(x, np.arange(2), np.arange(2)) for x in scaled(width)]


def products(width):
    return linear_map(scaled(width), np.ones((width, width)))


def lookups(width):
    keys = np.arange(10_000)
    texts = keys.astype(str)
    return [lookup(Column(str(at), STRING), texts, keys) for at in range(width)]


@pytest.mark.parametrize(
    ("exprs", "light", "heavy"),
    [(scaled, 2_000, 10_000), (curves, 10, 50), (products, 50, 100), (lookups, 40, 100)],
)
def test_only_a_large_model_is_heavy(exprs, light, heavy):
    assert not spark_cost.is_heavy(exprs(light))
    assert spark_cost.is_heavy(exprs(heavy))


def test_arrow_gives_the_names_types_and_rows_that_sql_gives(spark, monkeypatch):
    plain = ["id", "nullif(id, 3) * 1.5D x", "concat(' S', id % 3) s", "timestamp(id * 9999) t"]
    carried = [f"{sql} c{at}" for at, sql in enumerate(CARRIED)]
    frame = spark.range(0, 9, 1, 2).selectExpr(*plain, *carried)
    frame = frame.withColumn("v", array_to_vector(functions.array(functions.col("id") * 1.0)))
    frame = frame.withMetadata("c0", {"unit": "age"}).withColumnRenamed("x", "a.`b")
    steps = [
        prep.DropMissing("a.`b"),
        prep.QuantileTransformer("a.`b", suffix="_rank"),
        prep.CleanText("s", suffix="_clean"),
        prep.OneHotEncoder("s"),
        prep.DateParts("t"),
    ]
    model = prep.Pipeline(steps).fit(frame, baseline=False)

    def described(out):
        names = [f"c{at}" for at in range(len(out.columns))]
        rows = out.toDF(*names).selectExpr(*(f"string({name})" for name in names)).collect()
        return [(x.name, x.dataType, x.metadata) for x in out.schema], rows

    in_sql = model.transform(frame, training=True)
    monkeypatch.setattr(spark_cost, "MOST_PLANNING_COST", 0)
    in_arrow = model.transform(frame, training=True)
    assert "Arrow" in plan_of(in_arrow)
    assert "Arrow" not in plan_of(in_sql)
    assert described(in_arrow) == (expected := described(in_sql))
    assert len(expected[1]) == 8


def test_a_heavy_model_transforms_a_stream(spark, tmp_path):
    table = numbers(40, rows=20)
    table.to_parquet(tmp_path / "rows.parquet")
    model = prep.QuantileTransformer().fit(table)
    schema = ", ".join(f"{name} double" for name in table)
    out = model.transform(spark.readStream.schema(schema).parquet(str(tmp_path)))
    writer = out.writeStream.format("memory").queryName("ranks").trigger(availableNow=True)
    writer.start().awaitTermination()
    pd.testing.assert_frame_equal(spark.table("ranks").toPandas(), model.transform(table))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "oracle"),
    [
        (prep.QuantileTransformer(), preprocessing.QuantileTransformer()),
        (
            prep.QuantileTransformer(output_distribution="normal"),
            preprocessing.QuantileTransformer(output_distribution="normal"),
        ),
        (prep.PowerTransformer(), preprocessing.PowerTransformer()),
        (prep.PCA(), decomposition.PCA()),
    ],
    ids=["uniform", "normal", "power", "PCA"],
)
def test_500_columns_go_there_and_back(spark, tmp_path, step, oracle):
    table = numbers(500)
    table.to_parquet(path := str(tmp_path / "rows.parquet"))
    model = step.fit(table)
    out = model.transform(spark.read.parquet(path))
    np.testing.assert_allclose(out.toPandas(), oracle.fit_transform(table), rtol=0, atol=1e-5)
    np.testing.assert_allclose(model.inverse_transform(out).toPandas(), table, rtol=1e-6)
