"""The SQL that Spark is given: its lookups, its names, and the size of the code that it makes."""

import contextlib
import io
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prepspark as prep
from prepspark.backends import sql
from prepspark.backends.sql_lookup import spark_hashes
from prepspark.expr import types
from tests.tables import columns, to_spark


def plan_of(frame, mode="simple"):
    with contextlib.redirect_stdout(io.StringIO()) as text:
        frame.explain(mode)
    return text.getvalue()


@pytest.mark.parametrize("prefix", ["a", 'é"'])
@pytest.mark.parametrize("size", [16, 17, 5_000, 30_000])
def test_each_form_of_lookup_gives_the_same_codes(spark, size, prefix):
    spelled = f"IF(id = {size + 50}, NULL, concat('{prefix}', lpad(id, 6, '0'))) s"
    table = spark.range(size + 51).selectExpr("id", spelled)
    model = prep.LabelEncoder(handle_unknown="ignore").fit(table.where(f"id < {size}"))
    assert columns(model.transform(table), order="id")["s"] == [*range(size), *[None] * 51]


@given(st.lists(st.text(max_size=12), min_size=30, max_size=60))
@settings(max_examples=5)
def test_our_hashes_are_sparks(spark, texts):
    theirs = columns(to_spark(spark, {"s": texts}).selectExpr("hash(s) h"))["h"]
    ours = spark_hashes(pa.array(["sliced off", *texts], types.STRING)[1:])
    assert ours.view(np.int32).tolist() == theirs


@given(st.lists(st.lists(st.none() | st.text(max_size=3), min_size=5, max_size=5), max_size=30))
@settings(max_examples=5)
def test_strings_that_are_sent_together_come_apart_again(spark, rows):
    table = pa.table(dict(zip("abcde", zip(*rows, [""] * 5, strict=True), strict=True)))
    frame, model = to_spark(spark, table), prep.OneHotEncoder().fit(table)
    assert prep.OneHotEncoder().fit(frame).fingerprint == model.fingerprint
    vectors = columns(model.transform(frame, vector="v"))["v"]
    assert vectors == model.to_matrix(table).toarray().tolist()


@pytest.mark.skipif(pyspark.__version__ < "4", reason="collations came with Spark 4")
@pytest.mark.parametrize("size", [4, 40, 30_000])
def test_a_collation_merges_no_categories_and_stays_on_other_columns(spark, size):
    spelled = "concat(IF(id % 2 = 0, 'a', 'A'), id div 2)"
    kinds = ["UTF8_BINARY", "UTF8_LCASE", "UNICODE_CI", "UTF8_LCASE", "UTF8_LCASE"]
    named = (f"{spelled} COLLATE {kind} {name}" for name, kind in zip("abcde", kinds, strict=True))
    table = spark.range(size).selectExpr(*named)
    out = prep.LabelEncoder(list("abcd")).fit_transform(table)
    assert out.schema["e"].dataType == table.schema["e"].dataType
    codes = columns(out)
    assert sorted(codes["a"]) == list(range(size))
    assert codes["a"] == codes["b"] == codes["c"] == codes["d"]


@pytest.mark.parametrize(
    "names",
    [
        ["select", "null", "current_date", "k", "v"],
        ["_t0", "_t1", "_o0", "_p0", "_c1"],
        ["a", "A", "b", "c", "d"],
    ],
    ids=["keywords", "our own", "twins"],
)
def test_names_that_sql_could_take_for_something_else(spark, names):
    table = pa.table({name: [at + 1.0, 9, None] for at, name in enumerate(names)})
    frame = to_spark(spark, table.rename_columns(list("vwxyz"))).toDF(*names)
    pipeline = prep.Pipeline([prep.Imputer(), prep.MaxAbsScaler(), prep.Normalizer()])
    model = pipeline.fit(frame)
    for vector in (None, "all"):
        expected = columns(pipeline.fit(table).transform(table, vector=vector))
        assert columns(model.transform(frame, vector=vector)) == expected


def test_fit_changes_no_setting_and_transform_runs_no_python(spark):
    table = spark.range(9).selectExpr("id x", "string(id) s")
    before = spark.sql("SET").collect()
    out = prep.Pipeline([prep.RobustScaler(), prep.OneHotEncoder()]).fit_transform(table)
    assert spark.sql("SET").collect() == before
    assert not table.is_cached
    assert "Arrow" not in plan_of(out)


def test_a_narrow_projection_is_fused(spark):
    table = spark.range(9).selectExpr(*(f"rand({at}) x{at}" for at in range(3)))
    top = plan_of(prep.StandardScaler().fit_transform(table)).splitlines()[1]
    assert top.startswith("*(1) Project")


def _split(_, frame):
    return prep.train_test_split(frame)[0]


def _applied(step):
    return lambda table, frame: step.fit(table).transform(frame, training=True)


def _joined(table, frame):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sql, "LARGEST_LITERAL", 20)
        return prep.LabelEncoder().fit(table).transform(frame)


@pytest.mark.parametrize(
    ("work", "dtype", "widths"),
    [
        (_applied(prep.StandardScaler()), float, [40, 80]),
        (_applied(prep.KBinsDiscretizer()), float, [16, 30]),
        (_applied(prep.KBinsDiscretizer(n_bins=40)), float, [2, 4]),
        (_applied(prep.OutlierFilter()), float, [20, 40]),
        (_applied(prep.DropMissing()), float, [45, 80]),
        (_applied(prep.LabelEncoder()), str, [8, 12]),
        (_applied(prep.HashEncoder()), str, [30, 45]),
        (_split, str, [18, 30]),
        (_split, float, [2, 4]),
        (_joined, str, [16]),
    ],
)
def test_no_generated_method_is_too_large_for_the_jit(spark, tmp_path, work, dtype, widths):
    spark.conf.set("spark.sql.adaptive.enabled", "false")  # which hides code until it has run
    try:
        for width in widths:
            table = pa.table({f"x{at}": np.arange(50).astype(dtype) for at in range(width)})
            pq.write_table(table, path := str(tmp_path / f"{width}.parquet"))
            out = work(table, spark.read.parquet(path))
            sizes = re.findall(r"maxMethodCodeSize:(-?\d+)", plan_of(out, "codegen"))
            assert sizes
            assert all(0 < int(size) <= 8_000 for size in sizes), (width, sizes)
            assert columns(out) == columns(work(table, table))
    finally:
        spark.conf.unset("spark.sql.adaptive.enabled")
