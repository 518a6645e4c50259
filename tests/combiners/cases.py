"""The rules and streams that the combiners' tests share."""

import numpy as np
import pytest

from river_lanol import combiners

CONVEX = ["Hedge", "FixedShare", "AdaNormalHedge", "FTRLHedge", "OMDHedge", "MLPoly", "BOA"]
every_convex_rule = pytest.mark.parametrize("name", CONVEX)
every_rule = pytest.mark.parametrize("name", [*CONVEX, "Ridge", "Stacker"])


def default(name, **arguments):
    return getattr(combiners, name)(**arguments)


def exact(name, rate=1.0, **arguments):
    if name == "Stacker":  # it always learns its scale, so priors are all that can be given
        return default(name, priors={"a": 3.0}, **arguments)
    scale = {"eta": rate} if name in ("Hedge", "FixedShare") else {"loss_range": 1 / rate}
    return default(name, **({"l2": 1 / rate} if name == "Ridge" else scale), **arguments)


def noisy(n, noises=(1.0, 2.0, 6.0), seed=0, asleep=0.0):
    """Return rows of experts a, b, c... that see a moving target through noise."""
    rng = np.random.default_rng(seed)
    return [
        ({k: y + rng.normal() * s for k, s in zip("abcdef", noises) if rng.random() >= asleep}, y)
        for y in (50 + 10 * np.sin(np.arange(n) / 9)).tolist()
    ]


def run(model, rows):
    """Test, then train, and return the predictions."""
    predictions = []
    for x, *target_and_weight in rows:
        predictions.append(model.predict_one(x))
        model.learn_one(x, *target_and_weight)
    return np.array(predictions)


def rmse(predictions, rows, last=None):
    errors = predictions - [y for _, y in rows]
    return np.sqrt(np.mean(errors[-(last or 0) :] ** 2))


# What a broken expert makes of its sound forecasts.
FAULTS = {
    "huge": lambda sound, rng: sound * 1e300,
    "offset": lambda sound, rng: sound + 1e3,
    "nan": lambda sound, rng: sound * np.nan,
    "noise": lambda sound, rng: sound + 1e4 * rng.normal(size=len(sound)),
    "erratic": lambda sound, rng: np.where(rng.random(len(sound)) < 0.02, -1e9, sound),
    "diverging": lambda sound, rng: sound + (-2.0) ** np.arange(len(sound)),
    "drifting": lambda sound, rng: sound + 1.02 ** np.arange(len(sound)),
}
