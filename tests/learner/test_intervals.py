import collections
import pickle
import random

import numpy as np
import pandas as pd
import pytest

import river_lanol as lanol
from tests.learners import REGRESSORS, each, smooth, state, teach

NOISES = {
    "heteroscedastic": lambda rng, a, t: rng.gauss(0, 1.0 if a > 0.5 else 0.1),
    "skewed": lambda rng, a, t: rng.expovariate(1),
    "heavy_tailed": lambda rng, a, t: rng.gauss(0, 1) / (0.05 + rng.random()),
    "growing": lambda rng, a, t: rng.gauss(0, 0.1 * 2 ** (t / 800)),
    "jumping": lambda rng, a, t: rng.gauss(5 * (t // 700), 0.3),
}


def intervals(model, noise, delay=0, hands_back=True, copy_every=None):
    """Return the feature, the lower end, the target and the upper end of each warm row.

    With `copy_every`, a copy that is renewed so often answers, and the model only learns.
    """
    rng, waiting, seen = random.Random(0), collections.deque(), []
    for t in range(4000):
        x = {"a": rng.random(), "b": rng.random()}
        y = 2 * x["b"] + NOISES[noise](rng, x["a"], t)
        if t % (copy_every or 1) == 0:
            server = pickle.loads(pickle.dumps(model)) if copy_every else model
        interval = server.predict_one(x, with_interval=True)
        assert interval.lower <= server.predict_one(x) <= interval.upper
        seen.append((x["a"], interval.lower, y, interval.upper))
        waiting.append((x, y, interval))
        if len(waiting) > delay:
            x, y, interval = waiting.popleft()
            model.learn_one(x, y, issued=interval if delay and hands_back else None)
    return np.array(seen[500:]).T


@each(REGRESSORS)
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("level", [0.8, 0.95])
def test_each_side_misses_at_its_nominal_rate(make, noise, level):
    _, lower, y, upper = intervals(make(confidence_level=level), noise)
    assert [np.mean(y < lower), np.mean(y > upper)] == pytest.approx(
        [(1 - level) / 2] * 2, abs=0.012
    )


@each(REGRESSORS)
def test_intervals_are_narrow_where_the_noise_is(make):
    a, lower, y, upper = intervals(make(confidence_level=0.9), "heteroscedastic")
    width, is_hit = upper - lower, (lower <= y) & (y <= upper)
    assert width[a > 0.6].mean() > 2 * width[a < 0.4].mean()
    assert min(is_hit[a > 0.6].mean(), is_hit[a < 0.4].mean()) > 0.78


@each(REGRESSORS)
def test_coverage_holds_for_the_intervals_issued_before_late_labels(make):
    _, lower, y, upper = intervals(make(confidence_level=0.9), "jumping", delay=25)
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=0.03)


@each(REGRESSORS)
def test_a_long_delay_from_a_cold_start_does_not_blow_the_intervals_up(make):
    noise = "heteroscedastic"
    late, prompt = (intervals(make(), noise, delay=delay)[:, 1000:] for delay in (400, 0))
    assert (late[3] - late[1]).mean() < 1.5 * (prompt[3] - prompt[1]).mean()


def test_an_interval_stays_within_the_target_range():
    model = lanol.presets.local_lipschitz((1, 4), 3)
    teach(model, [(x, float(y > 0)) for x, y in smooth(model, 50)])
    interval = model.predict_one({"a": 9.0}, with_interval=True)
    assert (interval.lower, interval.upper) == (0, 1)


def hits(lower, y, upper):
    return (lower <= y) & (y <= upper)


def back_test(model, X, y, delay):
    """Return whether each 95% interval held its target, and its width."""
    given = model.predict_learn_many(pd.DataFrame(X), y, delay=delay, with_interval=True)
    lower, upper = given["lower"].to_numpy(), given["upper"].to_numpy()
    return hits(lower, y, upper), upper - lower


@each(REGRESSORS)
def test_coverage_holds_for_intervals_that_another_process_gave_out(make):
    handed, kept = (
        hits(*intervals(make(confidence_level=0.9), "growing", 200, hands_back, 100)[1:]).mean()
        for hands_back in (True, False)
    )
    assert handed == pytest.approx(0.9, abs=0.02)
    assert kept < 0.87


@each(REGRESSORS)
def test_handing_back_does_no_harm_where_the_model_has_its_own_late_notes(make):
    handed, kept = (intervals(make(), "skewed", 25, hands_back) for hands_back in (True, False))
    assert handed[3] - handed[1] == pytest.approx(kept[3] - kept[1], rel=0.03)


@each(REGRESSORS)
def test_coverage_holds_for_each_series(make):
    rng, series = np.random.default_rng(0), np.tile(np.arange(30), 400)
    noise = np.where(series % 3, rng.uniform(-1, 1, len(series)), rng.laplace(size=len(series)))
    y = 1.15**series * (10 + noise)
    is_hit, _ = back_test(make(), {"series": [f"series {k}" for k in series]}, y, delay=30)
    assert is_hit.reshape(400, 30)[50:].mean(0) == pytest.approx([0.95] * 30, abs=0.035)


def test_series_do_not_share_a_width_by_the_chance_of_a_hash():
    rng, series = np.random.default_rng(0), np.tile(np.arange(120), 150)
    noise = np.where(series % 2, 1.0, 0.05)
    names = [f"series {k}" for k in rng.integers(10**9, size=120)]
    X, y = {"series": names * 150}, rng.normal(0, noise)
    _, width = back_test(lanol.NetForestRegressor(seed=1), X, y, delay=None)
    widths = width.reshape(150, 120)[100:].mean(0)
    assert widths[::2].max() < 0.3 * widths[1::2].min()


@each(REGRESSORS)
def test_coverage_holds_when_the_level_moves_faster_than_labels_come(make):
    rng = np.random.default_rng(0)
    y = np.repeat(rng.normal(size=100), 200) + rng.normal(0, 0.1, 20_000)
    is_hit, _ = back_test(make(), {"a": rng.random(20_000)}, y, delay=200)
    assert is_hit[400:].mean() == pytest.approx(0.95, abs=0.02)


@each(REGRESSORS)
def test_ordered_rows_get_wider_intervals_when_the_labels_are_known_to_be_far_behind(make):
    rng, t = np.random.default_rng(0), np.arange(3000)
    a = np.sin(t / 20) + rng.normal(0, 0.1, 3000)
    y = a + rng.normal(0, 0.02, 3000) + 0.3 * (t >= 2000)  # no label shows the change
    assert back_test(make(), {"a": a}, y, delay=2000)[0][2300:].mean() > 0.9
    order = rng.permutation(2000).tolist() + t[2000:].tolist()
    assert back_test(make(), {"a": a[order]}, y[order], delay=2000)[1][2300:].mean() < 0.5


@each(REGRESSORS)
def test_a_storm_after_a_dead_calm_does_not_leave_the_intervals_wide(make):
    rng = np.random.default_rng(0)
    y = rng.normal(size=3000) * np.where(np.arange(3000) < 200, 1e-4, 1.0)
    _, width = back_test(make(), {"a": rng.random(3000)}, y, delay=100)
    assert width[1000:].mean() < 6  # 3.9 is the least


def test_rare_categories_do_not_learn_the_few_held_rows_by_heart():
    rng, coverages = np.random.default_rng(0), []
    X = pd.DataFrame(
        {"a": rng.random(42_000), "id": [f"id {k}" for k in rng.integers(900, size=42_000)]}
    )
    y = rng.normal(size=42_000)
    order = np.argsort(X["a"][:40_000].to_numpy())
    for seed in (1, 2, 3):  # a seed moves the coverage by a point or two
        model = lanol.NetForestRegressor(seed=seed)
        model.learn_many(X.iloc[order], y[order])
        given = model.predict_many(X[40_000:], with_interval=True)
        coverages.append(hits(given["lower"], y[40_000:], given["upper"]).mean())
    assert np.mean(coverages) > 0.93


def test_one_run_of_errors_skews_the_intervals_less_when_labels_are_far_behind():
    rng, skews = np.random.default_rng(0), []
    X = pd.DataFrame({"a": rng.random(30_000)})
    y = rng.normal(size=30_000) + 3.0 * (np.arange(30_000) >= 29_800)
    for delay in (200, 3000):
        model = lanol.NetForestRegressor(seed=1)
        model.predict_learn_many(X, y, delay=delay)
        low, middle, high = model.predict_quantiles_one({"a": 0.5}, [0.1, 0.5, 0.9]).values()
        skews.append(np.log((high - middle) / (middle - low)))
    assert skews[1] < skews[0]


@pytest.mark.parametrize(("passes", "repeats"), [(1, 1), (2, 1), (5, 1), (1, 5)])
def test_coverage_holds_on_new_rows_after_a_short_history_with_repeats(passes, repeats):
    shares, order = [], np.tile(np.repeat(np.arange(400), repeats), passes)
    for seed in range(8):
        rng, model = np.random.default_rng(seed), lanol.NetForestRegressor(seed=1)
        X = pd.DataFrame(rng.random((1000, 3)))
        y = X[0].to_numpy() + rng.normal(0, 0.3, 1000)
        model.learn_many(X.iloc[order], y[order])
        given = model.predict_many(X[400:], with_interval=True)
        shares.append(hits(given["lower"], y[400:], given["upper"]).mean())
    assert np.mean(shares) == pytest.approx(0.95, abs=0.025)


@each(REGRESSORS)
def test_frames_get_the_intervals_of_the_row_loop(make):
    looped, batched, given = make(), make(), []
    rows = smooth(looped, 400)
    X, y = pd.DataFrame([x for x, _ in rows]), [y for _, y in rows]

    def ask(x):
        interval = looped.predict_one(x, with_interval=True)
        return [looped.predict_one(x), interval.lower, interval.upper]

    for t, (x, _) in enumerate(rows[:300]):
        given.append(ask(x))
        teach(looped, rows[t - 9 : t - 8] if t >= 9 else [])
    teach(looped, rows[291:300])
    table = batched.predict_learn_many(X[:300], y[:300], delay=10, with_interval=True)
    assert list(table) == ["prediction", "lower", "upper"]
    assert table.to_numpy().tolist() == given
    table = batched.predict_many(X[300:], with_interval=True)
    assert table.to_numpy().tolist() == [ask(x) for x, _ in rows[300:]]


@each(REGRESSORS)
def test_the_confidence_level_can_change_after_learning(make):
    rows = smooth(make(), 300)
    model, native = (teach(make(confidence_level=level), rows) for level in (0.95, 0.5))
    x, wide = rows[0][0], model.predict_one(rows[0][0], with_interval=True)
    clone = model.clone({"confidence_level": 0.5}, include_attributes=True)
    assert model.predict_one(x, with_interval=True) == wide
    model.mutate({"confidence_level": 0.5})
    for changed in (model, clone):
        assert changed.confidence_level == 0.5
        assert state(changed) == state(native)
        narrow = changed.predict_one(x, with_interval=True)
        assert narrow == native.predict_one(x, with_interval=True)
        assert narrow.width < wide.width
    with pytest.raises(ValueError, match="confidence_level"):
        model.mutate({"confidence_level": 1.5})
