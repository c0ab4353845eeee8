"""Equal fits have one fingerprint, and different ones do not."""

import numpy as np
import pandas as pd
import pytest

import prepspark as prep


def centred(scale):
    half = np.random.default_rng(0).normal(size=500) * scale
    x = np.concatenate([half, [0], -half])
    table = {"id": range(len(x)), "x": x, "y": x, "g": np.tile(["a", "b"], 501)[np.r_[:500, :501]]}
    return pd.DataFrame(table).assign(gappy=lambda table: table["x"].mask(table["x"] == 0))


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize(
    "steps",
    [
        [prep.StandardScaler()],
        [prep.StandardScaler(with_std=False, by="g")],
        [prep.Imputer()],
        [prep.StandardScaler(), prep.RobustScaler()],
        [prep.StandardScaler(), prep.Imputer(strategy="median")],
        [prep.StandardScaler(), prep.KBinsDiscretizer(n_bins=2)],
        [prep.TargetEncoder()],
    ],
    ids=repr,
)
def test_the_order_of_a_centred_columns_rows_does_not_count(steps, scale):
    tables = (centred(scale).sample(frac=1, random_state=seed) for seed in range(5))
    assert len({prep.Pipeline(steps, "y", "id").fit(each).fingerprint for each in tables}) == 1


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize("step", [prep.StandardScaler("x"), prep.Imputer("x")], ids=repr)
def test_a_small_shift_counts(step, scale):
    table = centred(scale)
    assert (
        step.fit(table).fingerprint
        != step.fit(table.assign(x=table["x"] + 1e-8 * scale)).fingerprint
    )


def test_the_order_of_a_mappings_keys_does_not_count(tmp_path):
    fills = {"y": 1, "x": 2}
    first, second = (
        prep.Imputer(strategy="constant", fill_value=each).fit(centred(1))
        for each in (fills, dict(reversed(fills.items())))
    )
    first.save(tmp_path / "model")
    assert prep.load(tmp_path / "model").fingerprint == second.fingerprint
