import lzma
import pickle
import random
from pathlib import Path

import narwhals.stable.v2 as nw
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import compose, linear_model, optim, preprocessing

import river_lanol as lanol
from tests.learners import balls, error, is_full, smooth, state, teach
from tests.naive import nets

each_library = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])


def ids(net, x):
    return [int(key.rpartition("_")[2]) for key in net.transform_one(x)]


def test_a_row_becomes_the_stored_balls_on_the_oracles_path():
    net = lanol.HierarchicalNet(lanol.radii.LocalDimension((3, 2, 1), 1))
    oracle = nets.local_dimension((3, 2, 1), 1)
    for x, _ in smooth(net, 300):
        path = oracle.path(x)
        assert ids(net, x) == [oracle.balls.index(ball) for ball in path if ball.targets]
        assert set(net.transform_one(x).values()) <= {1}
        net.learn_one(x)
        oracle.store(path, 0)


@pytest.mark.parametrize("radius", [lanol.radii.Adaptive(), lanol.radii.LocalLipschitz((1, 9), 1)])
def test_an_id_is_never_reused_as_balls_are_recycled(radius):
    net, rng = lanol.HierarchicalNet(radius, max_size=0.1), random.Random(0)
    above, ever, alive = {}, set(), set()
    for t in range(3000):
        # New features leave room for fewer balls, which moves those that stay.
        x = {"x": rng.random(), "drift": t / 300, f"late{t // 300}": rng.random()}
        net.learn_one(x)
        path = ids(net, x)
        for level, ball in enumerate(path):
            assert above.setdefault(ball, path[:level]) == path[:level]
        tables = balls(net)
        now = set(tables.ball_id[: tables.n_balls].tolist())
        assert len(now) == tables.n_balls
        assert ever.isdisjoint(now - alive)
        ever |= now
        alive = now
    assert is_full(net)


def test_the_adaptive_rule_keeps_one_root_its_depth_and_its_fan_out():
    net = lanol.HierarchicalNet(lanol.radii.Adaptive(max_children=3), depth=5)
    rows, children = smooth(net, 1500), {}
    teach(net, rows)
    paths = [ids(net, x) for x, _ in rows]
    for path in paths:
        for parent, child in zip([None, *path], path):
            children.setdefault(parent, set()).add(child)
    assert children[None] == {0}
    assert max(map(len, children.values())) == 3
    assert max(map(len, paths)) == 5


def test_a_ball_whose_rows_have_one_label_stays_whole():
    net = lanol.HierarchicalNet()
    teach(net, [(x, "same") for x, _ in smooth(net, 100)])
    assert ids(net, {"a": 0.5}) == [0]


def test_its_balls_let_a_linear_model_follow_a_curve():
    line = linear_model.LinearRegression(optim.SGD(0.02))
    rows = smooth(line, 3000)
    with_net = lanol.HierarchicalNet(depth=6) | line.clone()
    assert error(with_net, rows, last=500) < 0.6 * error(line, rows, last=500)


@pytest.mark.parametrize("labels", [None, ["x", None, "y"], [0.5, None, 2]])
def test_a_batch_equals_the_rows_with_or_without_targets(labels):
    by_row, by_batch = lanol.HierarchicalNet(), lanol.HierarchicalNet()
    xs = [x for x, _ in smooth(by_row, 90)]
    teach(by_row, zip(xs, (labels or [None] * 3) * 30))
    by_batch.learn_many(pd.DataFrame(xs), labels and pd.Series(labels * 30))
    assert state(by_batch) == state(by_row)
    assert by_batch.transform_one(xs[0]) == by_row.transform_one(xs[0])


@each_library
@pytest.mark.parametrize("radius", [None, lanol.radii.LocalLipschitz((1, 4), 3)])
def test_transform_many_equals_the_row_loop(make, radius):
    net = lanol.HierarchicalNet(radius)
    rows = smooth(net, 600)
    teach(net, rows[:200])
    xs = [x | {"a": None} if i % 7 == 6 else x for i, (x, _) in enumerate(rows)]
    X = make(xs)
    found = net.transform_many(X)
    assert type(found) is type(X)
    cells = nw.from_native(found).iter_rows(named=True)
    assert [{k: v for k, v in row.items() if v} for row in cells] == list(
        map(net.transform_one, xs)
    )


def test_a_pandas_frame_comes_back_sparse_and_with_its_index():
    net, X = lanol.HierarchicalNet(), pd.DataFrame({"a": [0.1, 0.9]}, index=["p", "q"])
    assert net.transform_many(X).shape == (2, 0)
    net.learn_many(X)
    assert net.transform_many(X).index.equals(X.index)
    assert all(isinstance(dtype, pd.SparseDtype) for dtype in net.transform_many(X).dtypes)
    assert len(net.transform_many(X[:0])) == 0


@each_library
def test_a_learner_reads_its_zeros_as_absences(make):
    net, by_row = lanol.HierarchicalNet(depth=3), lanol.NetForestRegressor(seed=1)
    rows, by_batch = smooth(net, 200), by_row.clone()
    teach(net, rows)
    teach(by_row, [(net.transform_one(x), y) for x, y in rows])
    by_batch.learn_many(net.transform_many(make([x for x, _ in rows])), [y for _, y in rows])
    assert state(by_batch) == state(by_row)


@each_library
def test_a_cold_union_of_nets_learns_batches(make):
    union = lanol.HierarchicalNet(depth=3) + lanol.HierarchicalNet(depth=5)
    model = union | linear_model.LinearRegression()
    rows = smooth(model, 200)
    X, y = make([x for x, _ in rows]), make([{"y": y} for _, y in rows])["y"]
    for _ in range(2):
        model.learn_many(X, y)
    expected = [model.predict_one(x) for x, _ in rows]
    assert nw.from_native(model.predict_many(X), series_only=True).to_list() == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    "first, second",
    [
        (lanol.HierarchicalNet(depth=3), lanol.HierarchicalNet(depth=4)),
        (lanol.HierarchicalNet(), lanol.HierarchicalNet(lanol.radii.Adaptive(max_children=3))),
        (
            compose.Select("a") | lanol.HierarchicalNet(),
            compose.Select("b") | lanol.HierarchicalNet(),
        ),
        (lanol.HierarchicalNet(), preprocessing.StandardScaler() | lanol.HierarchicalNet()),
    ],
)
def test_the_nets_of_a_union_share_no_key(first, second):
    union = first + second
    rows = smooth(union, 100)
    teach(union, rows)
    x = rows[0][0]
    lengths = [len(part.transform_one(x)) for part in union.transformers.values()]
    assert len(union.transform_one(x)) == sum(lengths) and all(lengths)


def test_a_pipeline_can_debug_a_net_beside_a_scaler():
    model = (
        lanol.HierarchicalNet() + preprocessing.StandardScaler()
    ) | linear_model.LinearRegression()
    teach(model, smooth(model, 50))
    assert "_1_0: 1" in model.debug_one({"a": 0.5})


def test_keys_are_the_same_in_any_process_and_in_copies():
    net, x = lanol.HierarchicalNet(nominal_attributes={"zip", "id"}), {"a": 0.5, "city": "Oslo"}
    net.learn_one({"ignored": 1.0}, w=0)
    twin = net.clone()
    for each in (net, twin):
        each.learn_one(x)
    for each in (net, twin, pickle.loads(pickle.dumps(net)), net.clone(include_attributes=True)):
        assert each.transform_one(x) == {"netba47a783_1_0": 1}


def test_a_net_of_format_1_keeps_its_keys_when_saved_again():
    path = Path(__file__).parents[1] / "saved" / "mature" / "net_alone.1.xz"
    recorded = pickle.loads(lzma.decompress(path.read_bytes()))
    net = pickle.loads(pickle.dumps(pickle.loads(recorded["pickle"])))
    assert list(map(net.transform_one, recorded["probes"])) == recorded["answers"]
    teach(net, recorded["later"][:5])
    assert {type(key) for key in net.transform_one(recorded["probes"][0])} == {int}
