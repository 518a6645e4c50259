"""A target that is mostly 0 and now and then large must be predicted by its mean, not by 0."""

import numpy as np
import pandas as pd
import pytest

import river_lanol as lanol
from river_lanol import combiners

N = 20_000


@pytest.fixture(params=["claims", "counts"])
def stream(request):
    """Return a feature, the target, and the target's mean given the feature."""
    rng = np.random.default_rng(0)
    risk = rng.random(N)
    if request.param == "claims":
        return risk, (rng.random(N) < 0.01 + 0.08 * risk) * rng.exponential(100, N), 1 + 8 * risk
    return risk, rng.poisson(0.02 + 0.2 * risk**3) * 1.0, 0.02 + 0.2 * risk**3


def share_of_the_mean(model, X, y):
    return model.predict_learn_many(pd.DataFrame(X), y)[5000:].mean() / y[5000:].mean()


@pytest.mark.parametrize(
    "make",
    [
        lambda: lanol.NetForestRegressor(seed=1),
        lanol.LocallyAdaptiveRegressor,
        lambda: lanol.LocallyAdaptiveRegressor(expert=lanol.experts.Linear()),
        lanol.experts.Mean,
        lanol.experts.Linear,
    ],
    ids=["forest", "net", "net of Linear", "Mean", "Linear"],
)
def test_a_learner_predicts_the_mean(make, stream):
    risk, y, _ = stream
    assert share_of_the_mean(make(), {"risk": risk}, y) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("name", sorted(set(combiners.__all__) - {"Combiner"}))
def test_a_combiner_prefers_the_mean_to_the_median(name, stream):
    _, y, mean = stream
    forecasts = {"mean": mean, "median": np.zeros(N)}
    assert share_of_the_mean(getattr(combiners, name)(), forecasts, y) > 0.6
