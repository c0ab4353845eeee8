"""A pass that is cut by columns gives what a pass by rows gives."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.expr import ops
from prepspark.expr.nodes import Column
from prepspark.expr.types import DOUBLE
from prepspark.stats import by_column, scan
from prepspark.stats.base import RowCount
from prepspark.stats.checksum import Checksums
from prepspark.stats.comoments import CoMoments
from prepspark.stats.quantile_grid import QuantileGrid
from prepspark.stats.scan import Request, Scan

ROWS = 12_000
COLUMNS = tuple(Column(name, DOUBLE) for name in "abcde")
GRIDS = [Request(QuantileGrid(column, 5)) for column in COLUMNS]


@pytest.fixture(autouse=True)
def _small_budgets(monkeypatch):
    monkeypatch.setattr(scan, "_POINTS_PER_PASS", 1_000)
    monkeypatch.setattr(by_column, "_CELLS_PER_BAND", 2 * ROWS)


@pytest.fixture(scope="module")
def table():
    values = np.random.default_rng(1).integers(0, 5_000, (ROWS, len(COLUMNS)))
    return pd.DataFrame(values, columns=list("abcde")).where(values > 500)


def gathered(requests, table, rows):
    whole, pieces = Scan(requests), []
    for band in by_column.bands_of(whole, rows):
        names = [column.name for column in band.scan.columns]
        pieces += band.gather(pa.table(table[names]).to_batches(1_000))
    return whole.combine(by_column.joined(whole, pieces))


def test_bands_count_each_row_once_and_sum_each_column(table):
    count, sums = Request(RowCount()), Request(Checksums(COLUMNS))
    values = gathered([count, *GRIDS, sums], table, ROWS)
    assert values[count] == ROWS
    assert {x.name: each.total for x, each in values[sums].items()} == table.sum().to_dict()
    assert all(values[grid].is_picked for grid in GRIDS)


def test_a_table_that_is_far_longer_than_was_thought_is_only_sampled(table):
    for seen in gathered(GRIDS, table, ROWS // 10).values():
        assert not seen.is_picked
        assert len(seen.sample.values) < 100


@pytest.mark.parametrize(
    "other",
    [Request(CoMoments(COLUMNS, COLUMNS)), Request(RowCount(), ops.is_present(COLUMNS[0]))],
    ids=["several columns", "a filter"],
)
def test_a_pass_is_not_cut_through_a_statistic(other):
    assert len(by_column.bands_of(Scan(GRIDS), ROWS)) == 3
    assert not by_column.bands_of(Scan([*GRIDS, other]), ROWS)


def test_quantiles_of_parquet_files_take_one_pass(spark, request, table, tmp_path):
    for at in range(2):
        table[at::2].to_parquet(tmp_path / f"{at}.parquet", row_group_size=2_500)
    model = prep.QuantileTransformer().fit(spark.read.parquet(str(tmp_path)).where("a > 900"))
    expected = np.nanpercentile(
        table[table["a"] > 900],
        np.linspace(0, 1, 1_000) * 100,
        axis=0,
        method="averaged_inverted_cdf",
    )
    assert model.steps[0].summary()["quantiles"].tolist() == expected.T.tolist()
    # Connect does not show that the rows come from files.
    assert model.passes == (2 if request.config.getoption("--connect") else 1)
