import datetime

import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.steps.registry import step_from_config
from tests.tables import columns

NOON = datetime.datetime(2024, 7, 1, 12, tzinfo=datetime.timezone.utc)
TABLE = pa.table({"at": [NOON], "on": [NOON.date()], "text": ["2024-07-01"], "y": [NOON]})


def test_by_default_a_timestamp_also_has_an_hour_in_the_pipelines_zone():
    step = step_from_config({"date_parts": {"columns": {"type": "temporal"}}})
    model = prep.Pipeline([step, prep.Drop("text")], "y", time_zone="Pacific/Auckland").fit(TABLE)
    assert model.transform_row({"at": NOON, "on": NOON.date()}) == {
        "at_month": 7,
        "at_day": 2,
        "at_weekday": 1,
        "at_hour": 0,
        "on_month": 7,
        "on_day": 1,
        "on_weekday": 0,
    }


def test_a_kept_column_stays_and_its_parts_are_features():
    model = prep.Pipeline([prep.DateParts("on", parts="year")], keep="on").fit(TABLE.select(["on"]))
    assert columns(model.transform(TABLE.select(["on"]))) == {
        "on": [NOON.date()],
        "on_year": [2024],
    }
    assert model.feature_names == ["on_year"]


@pytest.mark.parametrize(
    ("column", "parts", "message"),
    [
        ("text", ["day"], "'text' is no date or timestamp"),
        ("on", ["hour"], "'on' is a date, and has no hour"),
        ("y", ["day"], "the target must stay one column"),
        ("at", ["dayofyear"], "Did you mean 'day_of_year'"),
        ("at", [], "at least one part"),
    ],
)
def test_what_has_no_such_part_is_refused(column, parts, message):
    with pytest.raises(prep.PrepError, match=message):
        prep.Pipeline([prep.DateParts(column, parts=parts)], target="y").fit(TABLE)


def test_a_row_whose_local_time_python_cannot_hold_is_refused():
    model = prep.Pipeline([prep.DateParts()], time_zone="Asia/Seoul").fit(TABLE.select(["at"]))
    with pytest.raises(prep.PrepError, match="outside the years 1 to 9999"):
        model.transform_row({"at": datetime.datetime.max.replace(tzinfo=datetime.timezone.utc)})
