import collections
import random

import numpy as np
import pytest

import river_lanol as lanol
from tests.learners import REGRESSORS, each, smooth, teach

NOISES = {
    "heteroscedastic": lambda rng, a, t: rng.gauss(0, 1.0 if a > 0.5 else 0.1),
    "skewed": lambda rng, a, t: rng.expovariate(1),
    "heavy_tailed": lambda rng, a, t: rng.gauss(0, 1) / (0.05 + rng.random()),
    "growing": lambda rng, a, t: rng.gauss(0, 0.1 * 2 ** (t / 800)),
    "jumping": lambda rng, a, t: rng.gauss(5 * (t // 700), 0.3),
}


def intervals(model, noise, delay=0):
    """Return the feature, the lower end, the target and the upper end of each warm row."""
    rng, waiting, seen = random.Random(0), collections.deque(), []
    for t in range(4000):
        x = {"a": rng.random(), "b": rng.random()}
        y = 2 * x["b"] + NOISES[noise](rng, x["a"], t)
        interval = model.predict_one(x, with_interval=True)
        assert interval.lower <= model.predict_one(x) <= interval.upper
        seen.append((x["a"], interval.lower, y, interval.upper))
        waiting.append((x, y, interval))
        if len(waiting) > delay:
            x, y, interval = waiting.popleft()
            model.learn_one(x, y, issued=interval if delay else None)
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
