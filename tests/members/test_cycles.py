"""Work that members do in turns must not keep step with series that come in rotation."""

import numpy as np
import pandas as pd
import pytest

from river_lanol import members
from tests.scores import forest, live_loss, named

N = 8000


@pytest.mark.parametrize("n_shops", [2, 4, 8])
def test_the_mlp_learns_every_shop(n_shops):
    rng, shop = np.random.default_rng(0), np.arange(N) % n_shops
    X = pd.DataFrame({"shop": named(shop), "a": rng.normal(size=N)})
    y = np.linspace(-3, 3, n_shops)[shop] + X.a.to_numpy() + rng.normal(0, 0.1, N)
    assert live_loss(forest(y, members=[members.MLP()]), X, y) < 0.2


def test_linear_follows_a_change_in_both_of_two_sources():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 20)) * (np.arange(N)[:, None] % 2 == np.arange(20) // 10)
    slopes = rng.normal(size=(2, 20))[(np.arange(N) > 1000) * 1]
    y = (X * slopes).sum(axis=1) + rng.normal(0, 0.1, N)
    assert live_loss(forest(y, members=[members.Linear()]), X, y) < 0.15
