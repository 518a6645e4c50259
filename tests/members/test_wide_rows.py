"""More features than the members have columns."""

import numpy as np
import pytest

from tests.scores import constant_loss, forest, live_loss


@pytest.mark.parametrize("is_classifier", [False, True], ids=["product", "xor"])
def test_two_features_that_matter_only_together_are_found(is_classifier):
    X = np.random.default_rng(0).uniform(-1, 1, (5000, 150))
    y = X[:, 90] * X[:, 140]
    y = y > 0 if is_classifier else y
    assert live_loss(forest(y), X, y) < 0.3 * constant_loss(y)
