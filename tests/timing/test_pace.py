"""The later labels come, the less the last ones say of the rows that are asked about."""

import numpy as np
from scipy.signal import lfilter

from river_lanol import members
from tests.scores import back_test, forest, live_loss, loss, named, wavy


def test_a_level_that_wanders_within_one_wait_is_not_trusted():
    losses = []
    for seed in range(3):
        X, y = wavy(12_000, seed=seed)
        level = lfilter([0.141], [1, -0.99], np.random.default_rng(seed).normal(size=len(y)))
        X["id"], y = named(np.arange(len(y)) % 20), y + level > 0
        losses.append(live_loss(forest(y), X, y, 11_400, delay=300))
    assert np.mean(losses) < 0.62


def test_members_forget_more_slowly_when_labels_are_late():
    rng = np.random.default_rng(0)
    X, hasty = rng.normal(size=(10_000, 5)), [members.Linear(drifts=(1e-3, 1e-2))]
    mean = X.sum(axis=1)
    y = mean + rng.normal(size=len(mean))
    prompt, late = (
        loss(back_test(forest(y, members=hasty), X, y, delay=delay), mean, 5000)
        for delay in (0, 400)
    )
    assert late < 0.7 * prompt
