import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from river_lanol import presets, radii
from tests.learners import answers, is_classifier, is_full, state, teach
from tests.naive import nets

SETTINGS = [
    ("local_lipschitz", ((2,), 1)),
    ("local_lipschitz", ((1, 2, 8, 50), 1)),
    ("local_lipschitz", ((0.5, 3, 9), 2)),
    ("local_dimension", ((5, 2, 1), 2)),
    ("local_loss", ((0.25, 0.5, 1), 2, 1)),
    ("local_loss", ((0, 0.7), 1, 3)),
]
each_preset = pytest.mark.parametrize(("name", "args"), SETTINGS, ids=str)


def uniform(dim):
    return lambda rng, t: {f"x{i}": rng.uniform(-1, 1) / math.sqrt(dim) for i in range(dim)}


def on_a_grid(rng, t):
    return {"u": rng.randrange(-8, 9) / 16, "v": rng.randrange(2) / 4}


def absent_and_late(rng, t):
    return {i: rng.gauss(0, 0.15) for i in range(t // 8) if rng.random() < 0.15}


def assert_follows_oracle(name, args, rows):
    model, oracle = getattr(presets, name)(*args), getattr(nets, name)(*args)
    for t, (x, y) in enumerate(rows):
        if is_classifier(model):
            y, predicted = y > 0.5, model.predict_proba_one(x)[True]
        else:
            predicted = model.predict_one(x)
        assert abs(predicted - oracle.predict(x)) < 1e-9, f"round {t}"
        model.learn_one(x, y)
        oracle.learn(x, y)
    assert model.n_balls == len(oracle.balls)


def stream(draw, n):
    rng = random.Random(0)
    xs = [draw(rng, t) for t in range(n)]
    return [(x, 0.8 * abs(math.sin(5 * sum(x.values()))) + 0.2 * rng.random()) for x in xs]


def test_the_worked_case():
    model = presets.local_lipschitz((1, 4), 1)
    xs, ys = [0, 0.1, 0.45, 0.9, 0.12, 0.47, 0.1, 0.47, 0.1], [1, 0, 1, 0, 1, 1, 0, 1, 1]
    expected = [0.5, 1, 0.5, 0.5, 0.583333333, 0.5, 0.709056640, 1, 0.550130208]
    given = answers(model, [({"x": x}, y) for x, y in zip(xs, ys)])
    assert given == pytest.approx(expected, abs=1e-9)
    assert model.n_balls == 7


@each_preset
@pytest.mark.parametrize("draw", [uniform(1), uniform(2), uniform(11), on_a_grid, absent_and_late])
def test_every_round_equals_the_oracle(name, args, draw):
    assert_follows_oracle(name, args, stream(draw, 160))


@pytest.mark.parametrize(("name", "args"), [SETTINGS[2], SETTINGS[3], SETTINGS[4]], ids=str)
def test_a_long_run_equals_the_oracle(name, args):
    assert_follows_oracle(name, args, stream(uniform(1), 4000))


@pytest.mark.parametrize("constant", [2, 3, 5, 6, 7, 10])
def test_a_row_on_the_boundary_is_inside(constant):
    for t in range(2, 30):
        radius = (constant * t) ** -0.5
        assert radii.LocalLipschitz([constant], 1)(1, t) == radius
        model = teach(presets.local_lipschitz([constant], 1, 1), [({"x": 0.0}, 1.0)] * (t - 1))
        assert model.predict_one({"x": radius}) == 1.0
        assert model.predict_one({"x": radius * (1 + 1e-14)}) == 0.5


def test_the_oldest_ball_wins_a_tie():
    model = teach(presets.local_lipschitz([1], 1), [({"x": 0.5}, 0.9), ({"x": -0.5}, 0.1)])
    assert model.predict_one({"x": 0.0}) == 0.9


points = st.sampled_from([0.0, 0.1, 0.3, 0.35, 0.8, 1.0])
targets = st.sampled_from([0.0, 1.0]) | st.floats(0, 1)


@pytest.mark.parametrize(("name", "args"), SETTINGS[2:4], ids=str)
@given(st.lists(st.tuples(points, targets, st.integers(1, 25)), min_size=1, max_size=12))
def test_hedge_is_within_theorem_5_of_every_pruning(name, args, runs):
    rows = [({"x": x}, y) for x, y, repeats in runs for _ in range(repeats)]
    predicted = answers(getattr(presets, name)(*args), rows)
    loss = sum((p - y) ** 2 / 2 for p, (_, y) in zip(predicted, rows))
    net = getattr(nets, name)(*args)
    for x, y in rows:
        net.store(net.path(x), y)
    losses = {ball: nets.loss_of_mean(ball) for ball in net.balls}
    for pruning in nets.prunings(net.top.children):
        bound = len(pruning) / 0.5 * math.log(len(net.balls) / len(pruning))
        assert loss - sum(map(losses.get, pruning)) <= bound + 1e-9


@each_preset
@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ({"x0": 0.1, "new": 1}, 1.5, r"\[0, 1\]|binary"),
        ({"x0": 0.1}, -1, r"\[0, 1\]|binary"),
        ({"new": "red"}, 1, "numbers only"),
    ],
)
def test_text_and_targets_out_of_range_are_refused(name, args, x, y, message):
    model = teach(getattr(presets, name)(*args), [({"x0": 0.3}, 1)])
    before = state(model)
    with pytest.raises((TypeError, ValueError), match=message):
        model.learn_one(x, y)
    assert state(model) == before


def test_a_preset_goes_on_learning_at_its_cap():
    model = teach(presets.local_lipschitz((50, 500), 1, max_size=0.1), stream(uniform(2), 2000))
    assert is_full(model)
    teach(model, [({"x0": 7.0}, 0.25)])
    assert model.predict_one({"x0": 7.0}) == 0.25


def test_a_preset_refuses_features_past_its_limit_since_it_forgets_none():
    model = teach(presets.local_lipschitz([1], 1, max_size=0.1), [({i: 1}, 1) for i in range(51)])
    with pytest.raises(ValueError, match=r"52 features.*limit of 51"):
        model.learn_one({"one more": 1}, 1)
