import random

import pandas as pd
import pytest
from river import linear_model, optim

import river_lanol as lanol
from tests.learners import balls, error, is_full, smooth, state, teach
from tests.naive import nets


def test_a_row_becomes_the_stored_balls_on_the_oracles_path():
    net = lanol.HierarchicalNet(lanol.radii.LocalDimension((3, 2, 1), 1))
    oracle = nets.local_dimension((3, 2, 1), 1)
    for x, _ in smooth(net, 300):
        path = oracle.path(x)
        stored = [(oracle.balls.index(ball), 1) for ball in path if ball.targets]
        assert list(net.transform_one(x).items()) == stored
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
        path = list(net.transform_one(x))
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
    paths = [list(net.transform_one(x)) for x, _ in rows]
    for path in paths:
        for parent, child in zip([None, *path], path):
            children.setdefault(parent, set()).add(child)
    assert children[None] == {0}
    assert max(map(len, children.values())) == 3
    assert max(map(len, paths)) == 5


def test_a_ball_whose_rows_have_one_label_stays_whole():
    net = lanol.HierarchicalNet()
    teach(net, [(x, "same") for x, _ in smooth(net, 100)])
    assert net.transform_one({"a": 0.5}) == {0: 1}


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
