import random

import pytest

import river_lanol as lanol
from tests.learners import balls


def test_the_table_of_a_small_net():
    net = lanol.HierarchicalNet(lanol.radii.LocalLipschitz((1, 4), dim=1))
    for x in (0.0, 0.1, 0.45, 0.9):
        net.learn_one({"x": x})
    frame = net.to_dataframe()
    assert net.n_balls == 5
    assert net.summary == {"n_balls": 5, "n_leaves": 3, "height": 2, "n_features": 1, "n_rows": 4}
    assert frame.index.tolist() == [0, 1, 2, 3, 4]
    assert frame.parent.fillna(-1).tolist() == [-1, 0, 0, -1, 3]
    assert frame.depth.tolist() == [0, 1, 1, 0, 1]
    assert frame.is_leaf.tolist() == [False, True, True, False, True]
    assert frame.n_rows.tolist() == [3, 2, 1, 1, 1]
    assert frame.centre.tolist() == [{"x": x} for x in (0.0, 0.0, 0.45, 0.9, 0.9)]
    assert frame.radius.tolist() == pytest.approx([net.radius(d + 1, 5) for d in frame.depth])


@pytest.mark.parametrize(
    "kind", [lanol.HierarchicalNet, lanol.LocallyAdaptiveClassifier, lanol.NetForestRegressor]
)
def test_a_cold_model_has_no_balls(kind):
    model = kind()
    assert model.n_balls == 0
    assert set(model.summary.values()) == {0}
    assert model.to_dataframe().shape == (0, 7)


@pytest.mark.parametrize("max_size", [0.25, 32])
def test_a_forest_lists_only_the_balls_that_a_row_can_reach(max_size):
    rng, model = random.Random(0), lanol.NetForestRegressor(n_nets=4, seed=1, max_size=max_size)
    for t in range(2000):
        # The useful feature comes late, so nets are regrown.
        x = {"noise": rng.random()} | ({"signal": rng.random(), "city": "Oslo"} if t > 200 else {})
        model.learn_one(x, x.get("signal", 0.0) + 0.1 * rng.random())
    frame = model.to_dataframe()
    assert len(frame) == model.n_balls and frame.index.is_unique
    assert frame[frame.depth == 0].net.is_unique
    below = frame[frame.depth > 0]
    parents = frame.loc[below.parent]
    assert (parents.depth.to_numpy() + 1 == below.depth).all()
    assert (parents.net.to_numpy() == below.net).all()
    assert set(frame.index[~frame.is_leaf]) == set(below.parent)
    assert set().union(*frame.centre) == {"noise", "signal"}
    if max_size == 32:
        assert model.n_balls < balls(model).n_balls


def test_a_default_forest_lists_the_net_that_holds_its_rows():
    rng, model = random.Random(0), lanol.NetForestRegressor(seed=1)
    rows = [{"area": rng.gauss(70, 20), "city": rng.choice("ab")} for _ in range(2000)]
    for x in rows:
        model.learn_one(x, 30 * x["area"])
    frame = model.to_dataframe()
    leaves, (root,) = frame[frame.is_leaf], frame[frame.depth == 0].itertuples()
    assert (len(frame), len(leaves)) == (model.n_balls, model.summary["n_leaves"])
    assert set(leaves.depth) == {model.summary["height"] - 1} == {2}
    assert root.n_rows == leaves.n_rows.sum() == 2000 and root.radius > 5 * leaves.radius.median()
    mean = sum(n * centre["area"] for n, centre in zip(leaves.n_rows, leaves.centre)) / 2000
    assert mean == pytest.approx(sum(x["area"] for x in rows) / 2000, abs=0.05)
    nearest = model.debug_one(rows[-7]).split("nearest rows")[1].split("\n\n")[0]
    assert any(line.split()[0] == "7" for line in nearest.strip().splitlines())
