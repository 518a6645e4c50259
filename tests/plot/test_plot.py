import io
import math
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import river_lanol as lanol

AWKWARD = "_cost in $\\frac$"  # a legend would drop it, and mathtext would fail on it


@pytest.fixture
def ax():
    return Figure(figsize=(3, 2)).subplots()


@pytest.fixture(scope="module")
def rows():
    rng = random.Random(0)
    xs = [{AWKWARD: rng.random(), "y": rng.random()} for _ in range(3000)]
    return [(x, 0.5 + 0.5 * (x[AWKWARD] > 0.5) * math.sin(25 * x[AWKWARD])) for x in xs]


@pytest.fixture(scope="module")
def preset(rows):
    model = lanol.presets.local_lipschitz((0.02, 5), dim=2)
    for x, y in rows:
        model.learn_one(x, y)
    return model


def rendered(ax):
    ax.figure.savefig(io.BytesIO(), format="raw")
    return ax


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_balls_stand_at_their_centres_with_their_radii(preset, ax):
    assert rendered(lanol.plot.balls(preset, AWKWARD, "y", levels=[1], ax=ax)) is ax
    top, ellipses = preset.to_dataframe().query("depth == 0"), ax.collections[0]
    assert sorted(ellipses.get_offsets().tolist()) == sorted(
        [centre[AWKWARD], centre["y"]] for centre in top.centre
    )
    assert ellipses.get_widths() == pytest.approx(2 * top.radius.to_numpy())
    assert (ax.get_xlabel(), legend(ax)) == (AWKWARD, ["1"])


def test_an_adaptive_ball_is_drawn_in_each_features_unit(ax):
    rng, net = random.Random(0), lanol.HierarchicalNet(depth=1)
    for _ in range(500):
        net.learn_one({"km": rng.random(), "m": 1000 * rng.random()})
    ellipses = lanol.plot.balls(net, "km", "m", ax=ax).collections[0]
    assert ellipses.get_heights() / ellipses.get_widths() == pytest.approx(1000, rel=0.3)


def test_the_favoured_level_is_deeper_where_the_target_is_steep(preset, ax):
    before = pickle.dumps(preset)
    rendered(lanol.plot.depth(preset, AWKWARD, "y", resolution=20, ax=ax))
    levels = ax.collections[0].get_array()
    assert levels.shape == (20, 20) and 1 <= levels.min() <= levels.max() <= 2
    assert levels[:, 13:].mean() > levels[:, :5].mean() + 0.03
    assert pickle.dumps(preset) == before

    curve = lanol.plot.depth(preset, "y", at={AWKWARD: 0.7}, resolution=20, ax=Figure().subplots())
    assert len(curve.lines[0].get_ydata()) == 20


def test_a_fit_shows_the_models_predictions_and_interval(preset, rows, ax):
    rendered(lanol.plot.fit(preset, AWKWARD, iter(rows[:50]), at={"y": 0.5}, resolution=9, ax=ax))
    queries = [{AWKWARD: value, "y": 0.5} for value in ax.lines[0].get_xdata()]
    assert list(ax.lines[0].get_ydata()) == [preset.predict_one(x) for x in queries]
    intervals = [preset.predict_one(x, with_interval=True) for x in queries]
    ends = {end for interval in intervals for end in (interval.lower, interval.upper)}
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == ends


def test_a_fit_follows_the_rows_when_other_features_move_with_its_own(ax):
    rng, model, rows = random.Random(0), lanol.NetForestRegressor(seed=1), []
    for _ in range(1500):
        size = rng.random()
        x = {"size": size, "length": size + rng.gauss(0, 0.05)}
        rows.append((x, 10 * x["length"] + rng.gauss(0, 0.05)))
        model.learn_one(*rows[-1])
    before = pickle.dumps(model)
    lanol.plot.fit(model, "size", rows, resolution=11, ax=ax)
    grid, curve = ax.lines[0].get_data()
    assert curve == pytest.approx(10 * np.array(grid), abs=0.4)
    band = ax.collections[0].get_paths()[0]
    assert 0.88 < band.contains_points([(x["size"], y) for x, y in rows]).mean() < 0.995
    assert pickle.dumps(model) == before


def test_contributions_lead_from_the_base_to_the_prediction(ax):
    rng, model = random.Random(0), lanol.NetForestRegressor(seed=1)
    for _ in range(300):
        x = {AWKWARD: rng.choice([AWKWARD, "other"]), "b": rng.random(), "c": rng.random()}
        model.learn_one(x, 5 * (x[AWKWARD] == AWKWARD) - x["b"])
    x, before = x | {AWKWARD: AWKWARD}, pickle.dumps(model)
    rendered(lanol.plot.contributions(model, x, most=1, ax=ax))
    assert pickle.dumps(model) == before
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == [f"{AWKWARD} = {AWKWARD}", "2 more"]
    first, rest = ax.patches
    assert first.get_x() == model.explain_one(x).base
    assert first.get_x() + first.get_width() == pytest.approx(rest.get_x())
    assert rest.get_x() + rest.get_width() == pytest.approx(model.predict_one(x))


def test_weights_are_stacked_with_late_experts_and_the_rest(ax):
    history = [{AWKWARD: 0.9, "b": 0.05, "c": 0.05}, {AWKWARD: 0.2, "b": 0.1, "c": 0.1, 7: 0.6}]
    rendered(lanol.plot.weights(history, most=2, ax=ax))
    assert legend(ax) == ["2 more", "7", AWKWARD]
    tops = [layer.get_paths()[0].vertices[:, 1].max() for layer in ax.collections]
    assert tops == pytest.approx([0.9, 0.9, 1.0])


def test_negative_weights_are_drawn_as_lines(ax):
    lanol.plot.weights([{"a": 1.5, "b": -0.5}, {"a": 1.2, "b": -0.2}], ax=ax)
    assert [list(line.get_ydata()) for line in ax.lines] == [[1.5, 1.2], [-0.5, -0.2]]


def test_regret_is_the_mean_over_runs(ax):
    curves = {AWKWARD: [[0, 2, 3], [0, 4, 7]], "long": np.sqrt(np.arange(1, 100_001))}
    rendered(lanol.plot.regret(curves, log=True, ax=ax))
    assert ax.lines[0].get_xydata().tolist() == [[1, 0], [2, 3], [3, 5]]
    assert ax.lines[1].get_xydata()[-1] == pytest.approx([100_000, 100_000**0.5])
    assert legend(ax) == [AWKWARD, "long"]


@pytest.mark.parametrize(
    "draw, message",
    [
        (lambda m: lanol.plot.balls(m, "y", "nope"), "'nope' is not among"),
        (lambda m: lanol.plot.balls(m, "y", "y"), "two different"),
        (lambda m: lanol.plot.balls(m, "y", AWKWARD, levels=[5]), "has 1 to 2"),
        (lambda m: lanol.plot.balls(m.clone(), "a", "b"), "no balls yet"),
        (lambda m: lanol.plot.balls(lanol.NetForestRegressor(), "a", "b"), "NetForestRegressor"),
        (lambda m: lanol.plot.depth(lanol.HierarchicalNet(), "a"), "HierarchicalNet"),
        (lambda m: lanol.plot.fit(m, "y", [({"y": "high"}, 1)]), "numbers for the feature 'y'"),
        (lambda m: lanol.plot.fit(lanol.NetForestClassifier(), "y", [({"y": 1}, 1)]), "regressor"),
        (lambda m: lanol.plot.contributions(lanol.HierarchicalNet(), {}), "HierarchicalNet"),
        (lambda m: lanol.plot.contributions(m, {}), "no features"),
        (lambda m: lanol.plot.weights({"a": 1.0}), "for each round"),
        (lambda m: lanol.plot.regret({"a": []}), "'a' has the shape"),
    ],
)
def test_bad_arguments_are_refused_by_name(preset, draw, message):
    with pytest.raises((TypeError, ValueError), match=message):
        draw(preset)


def test_the_extras_load_on_first_use_and_say_what_to_install():
    script = """
import sys
import river_lanol as lanol
assert not {"matplotlib", "pyspark", "pandas"} & set(sys.modules)
sys.modules["matplotlib"] = sys.modules["pyspark"] = None
for extra in ("plot", "spark"):
    try:
        getattr(lanol, extra)
    except ModuleNotFoundError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "river_lanol[plot]" in done.stdout and "river_lanol[spark]" in done.stdout, done.stderr


def test_a_fits_band_stops_at_0_where_the_intervals_do(ax):
    rng, model, rows = random.Random(0), lanol.NetForestRegressor(seed=1), []
    for _ in range(600):
        x = {"size": rng.random(), "is_open": rng.random() < 0.3}
        rows.append((x, x["is_open"] * (20 + 10 * x["size"]) + rng.random()))
        model.learn_one(*rows[-1])
    lanol.plot.fit(model, "size", rows, resolution=11, ax=ax)
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert 0 <= heights.min() < 1 and heights.max() > 20
