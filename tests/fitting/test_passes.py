"""How often a fit reads the data, and that sharing passes changes nothing."""

import os
import re
import uuid
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prepspark as prep
from prepspark import pipeline
from tests.strategies import TAME, tables
from tests.tables import assert_close, columns


def counting_reads(frame, folder):
    """The frame, leaving a file in `folder` each time that it is read."""

    def mark(batches):
        open(os.path.join(folder, uuid.uuid4().hex), "w").close()
        yield from batches

    return frame.coalesce(1).mapInArrow(mark, frame.schema)


STEPS = [
    prep.Imputer(),
    prep.Imputer(strategy="median", add_indicator=True),
    prep.Imputer(strategy="most_frequent"),
    prep.DropMissing(),
    prep.OutlierFilter(threshold=1.7),
    prep.OutlierFilter(method="iqr", action="clip"),
    prep.StandardScaler(),
    prep.MinMaxScaler(feature_range=(-1, 3)),
    prep.RobustScaler(),
    prep.MaxAbsScaler(),
    prep.OneHotEncoder(min_frequency=2),
    prep.LabelEncoder(),
    prep.FrequencyEncoder(),
    prep.VarianceThreshold(threshold=0.07),
    prep.DropCorrelated(threshold=0.33),
]


def test_partitioning_changes_nothing(spark, adult):
    steps = [prep.RobustScaler(), prep.OneHotEncoder(max_categories=9), prep.DropCorrelated()]
    pipeline = prep.Pipeline(steps, target="income")
    shuffled = spark.createDataFrame(adult.sample(frac=1, random_state=0)).repartition(7)
    assert pipeline.fit(shuffled).fingerprint == pipeline.fit(adult).fingerprint


@pytest.mark.parametrize(
    ("steps", "passes"),
    [
        (
            [prep.Imputer(), prep.StandardScaler(), prep.OneHotEncoder(), prep.VarianceThreshold()],
            1,
        ),
        (
            [
                prep.Imputer(strategy="median"),
                prep.MinMaxScaler(),
                prep.DropCorrelated(prep.numeric()),
            ],
            2,
        ),
        ([prep.DropMissing(), prep.LabelEncoder(), prep.StandardScaler()], 1),
        ([prep.OutlierFilter(), prep.StandardScaler()], 2),
        ([prep.RobustScaler(relative_error=0.001)], 1),
        ([prep.HashEncoder(), prep.Normalizer()], 0),
    ],
)
def test_steps_share_passes(spark, tmp_path, steps, passes):
    table = spark.range(120_000).selectExpr(
        "IF(id % 9 = 0, NULL, sqrt(id)) x", "sin(id) y", "string(id % 5) s"
    )
    model = prep.Pipeline(steps).fit(counting_reads(table, str(tmp_path)))
    assert len(os.listdir(tmp_path)) == model.passes == passes


def test_an_input_that_changes_between_passes_is_refused(spark, tmp_path):
    folder = str(tmp_path)

    def shrinking(batches):
        earlier = len(os.listdir(folder))
        open(os.path.join(folder, str(earlier)), "w").close()
        yield from (batch.slice(earlier) for batch in batches)

    table = spark.range(100, numPartitions=1).mapInArrow(shrinking, "id long")
    with pytest.raises(prep.PrepError, match="Write it down first"):
        prep.Pipeline([prep.OutlierFilter(), prep.StandardScaler()]).fit(table)


@given(tables(*TAME, least=8), st.lists(st.sampled_from(STEPS), min_size=2, max_size=5))
@settings(max_examples=200)
def test_a_pipeline_equals_its_steps_one_at_a_time(table, steps):
    try:
        slow = pipeline.fit(prep.Pipeline(steps), table, shortcuts=False)
    except prep.PrepError as refusal:
        # The only fair refusals are for a lack of values, and shortcuts must not hide them.
        assert re.search("no values in|no training rows are left", str(refusal))
        with pytest.raises(prep.PrepError, match=re.escape(str(refusal))):
            prep.Pipeline(steps).fit(table)
        return
    # A table alone cannot say which numbers are codes, so name the columns that each step picked.
    stepwise = table
    for fitted in slow.steps:
        if fitted.columns:
            step = replace(fitted.step, columns=fitted.columns)
            stepwise = step.fit_transform(stepwise)
    assert_close(columns(prep.Pipeline(steps).fit_transform(table)), columns(stepwise), 1e-7)
