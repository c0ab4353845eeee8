"""The commands that read a saved model."""

import pyarrow as pa

import prepspark as prep
from prepspark.cli import main


def test_sql_is_printed_as_the_model_gives_it(tmp_path, capsys):
    table = pa.table({"url": ["jdbc:x://u:p@h?password=q"], "y": [1]})
    model = prep.Pipeline([prep.OneHotEncoder()], target="y").fit(table)
    model.save(tmp_path / "model")
    main(["sql", str(tmp_path / "model"), "shop.t", "--dialect", "duckdb", "--exclude", "y"])
    assert capsys.readouterr().out == model.to_sql("shop.t", "duckdb", exclude=["y"]) + "\n"
