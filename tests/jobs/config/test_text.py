"""A config's YAML is read as it was meant, or refused, and within stated limits."""

import pytest

from prepspark import PrepError
from prepspark.jobs.config import text

LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{at + 1}: &a{at + 1} [{', '.join([f'*a{at}'] * 9)}]\n" for at in range(12)
)
MERGES = "a0: &a0 {x: y}\n" + "".join(
    f"a{at + 1}: &a{at + 1} {{<<: [{', '.join([f'*a{at}'] * 9)}]}}\n" for at in range(12)
)
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{at + 1}: &a{at + 1} [*a{at}]\n" for at in range(40))


@pytest.mark.parametrize(
    ("yaml", "message"),
    [
        pytest.param(LAUGHS, "aliases repeat over 1,000,000 characters", id="nested anchors"),
        pytest.param(MERGES, "aliases repeat over 1,000,000 characters", id="nested merges"),
        pytest.param("a: &a [*a]", "holds an alias of itself", id="a cycle"),
        pytest.param("a: " + "[" * 5_000, "over 32 levels", id="deep"),
        pytest.param(CHAIN, "over 32 levels", id="deep by aliases"),
        pytest.param("#" * 4_000_001, "larger than the 4,000,000 bytes", id="large"),
    ],
)
def test_a_config_past_a_limit_is_refused(yaml, message):
    with pytest.raises(PrepError, match=message):
        text.parse(yaml, "job.yaml")


@pytest.mark.parametrize(
    ("yaml", "message"),
    [
        ("options:\n  comment: #\n", "line 2.*starts with #"),
        ("null_values:\n  - #N/A\n", "line 2.*starts with #"),
        ("options: {header:true}", "has no ': '"),
        ("derive: {a: coalesce(b, 0)}", "quote a value that holds a comma"),
        ("null_values: [\u201c?\u201d]", "curly quote"),
        ("null_values: [NA,\xa0n/a]", "no-break space"),
        ("spark:\n  \xa0\xa0spark.a: b", "line 2.*no-break space"),
        ("path: {{ ds }}", "has no ': '"),
    ],
)
def test_a_value_that_yaml_would_lose_is_refused(yaml, message):
    with pytest.raises(PrepError, match=message):
        text.parse(yaml, "job.yaml")


def test_a_comment_may_follow_a_key():
    parsed = text.parse("a: # none\nb: #below\n  c: {d: , e: f}\n", "job.yaml")
    assert parsed == {"a": None, "b": {"c": {"d": None, "e": "f"}}}


def test_set_changes_one_use_of_an_anchor():
    parsed = text.parse("a: &a {x: 1}\nb: &b {<<: *a, x: 2}\nc: {<<: *b}\nd: *a", "job.yaml")
    text.override(parsed, "d.x=3")
    assert [each["x"] for each in parsed.values()] == ["1", "2", "2", "3"]
