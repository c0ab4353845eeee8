"""No error of a reader quotes a value of a column that the steps drop or hash."""

import pandas as pd
import pytest

ROWS = "".join(f"{n},{n}00\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("name", "text", "step", "shown"),
    [
        ("in.csv", f"x,ssn\n{ROWS}7,Ann-42,3\n{ROWS}", "drop", "9,xxx-99,9 (masked"),
        ("in.csv", f"x,ssn\n{ROWS}7,Ann-42\n", "hash_encoder", "of the form 'xxx-99'"),
        ("in.json", '{"x": 1, "ssn": "Ann-42"} {"x": 2}\n', "drop", "xxx-99"),
        ("in.csv", f"7,Ann-42\n{ROWS}", "drop", "'9', 'xxx-99' (masked"),
    ],
    ids=["a long row", "a stray value", "broken JSON", "no header"],
)
def test_a_private_value_is_masked(jobs, tmp_path, name, text, step, shown):
    (tmp_path / name).write_text(text)
    config = {"input": {"path": tmp_path / name}, "model": tmp_path / "model"}
    told = jobs.fail("fit", config | {"steps": [{step: "ssn"}]})
    assert shown in told
    assert "Ann" not in jobs.err
    told = jobs.fail("fit", config | {"steps": ["standard_scaler"]})
    assert "Ann-42" in told
    assert "«" not in told


def test_a_private_value_that_fails_its_cast_is_masked(jobs, tmp_path):
    pd.DataFrame({"x": [1, 2], "ssn": ["7", "Ann-42"]}).to_parquet(tmp_path / "in.parquet")
    source = {"path": tmp_path / "in.parquet", "types": {"ssn": "int"}}
    config = {"input": source, "model": tmp_path / "model", "steps": [{"hash_encoder": "ssn"}]}
    assert "holds a value of the form 'xxx-99'" in jobs.fail("fit", config)
    assert "Ann" not in jobs.err
