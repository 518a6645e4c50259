"""Rows that repeat by nature are observations, and no copies."""

import numpy as np
import pandas as pd

from tests.scores import forest, frozen_loss, loss, wavy


def test_items_that_recur_are_each_learned():
    rng = np.random.default_rng(0)
    items, levels = pd.DataFrame(rng.random((300, 3))), rng.normal(0, 0.5, 300)
    shown = rng.integers(300, size=12_000)
    y = levels[shown] + rng.normal(0, 0.5, len(shown))
    assert frozen_loss(forest(y), items.iloc[shown], y, items, levels) < 0.15


def test_rows_that_make_up_much_of_a_table_do_not_take_over_its_tests():
    rng, (X, y), (X_new, y_new) = np.random.default_rng(0), wavy(8000), wavy(1000, seed=9)
    heavy, targets = rng.uniform(-1, 1, (12, 3)), rng.normal(0, 2, 12)
    k = rng.integers(24, size=len(y))
    X[k < 12], y[k < 12] = heavy[k[k < 12]], targets[k[k < 12]]
    model = forest(y)
    model.learn_many(X, y)
    assert loss(model.predict_many(X_new), y_new) < 0.15


def test_every_impression_of_an_item_is_learned():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.random((50, 3)).repeat(40, axis=0)), rng.random(2000) < 0.3
    model = forest(y)
    model.learn_many(X, y)
    assert model.health["rows_learned"] > 1980
