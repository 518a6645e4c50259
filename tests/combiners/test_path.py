"""The kernels as a net drives them, with a ledger that the caller keeps."""

import numpy as np
import pytest

from river_lanol import combiners
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import entry
from river_lanol.combiners._mixer import Mixer, fresh, update, weigh
from tests.combiners.cases import default, every_convex_rule, exact, noisy

open_mixer = opener(Mixer)


@entry
def step(address, n_old, n, y, w):
    s = open_mixer(address)
    for i in range(n_old, n):
        fresh(s, i, 0 if n_old else -1, 1.0)
    weigh(s, n)
    if w > 0:
        update(s, n, y, w)


def trained(model):
    mixer = Mixer(awake=4, **model._path_scalars(classifying=False))
    for t, (x, y) in enumerate(noisy(50)):
        mixer.forecasts[:3] = list(x.values())
        step(mixer.address, 3 if t else 0, 3, y, 1.0)
        model.learn_one(x, y)
    return mixer


@every_convex_rule
@pytest.mark.parametrize("make", [default, exact])
def test_a_path_and_a_standalone_combiner_weigh_alike(name, make):
    mixer = trained(model := make(name, gradient=False))
    step(mixer.address, 3, 3, 0.0, 0.0)
    assert len(model.weights) == 3  # which leaves the rule's own, before averaging, in the panel
    assert mixer.shares[:3].tolist() == model._roster.panel.rule_weights[:3].tolist()


@every_convex_rule
def test_a_new_ball_starts_with_its_parents_standing(name):
    mixer = trained(default(name))
    step(mixer.address, 3, 4, 0.0, 0.0)
    assert mixer.shares[3] == pytest.approx(mixer.shares[0])


def test_an_exact_rule_ignores_the_parent():
    mixer = trained(combiners.Hedge(eta=0.5))
    step(mixer.address, 3, 4, 0.0, 0.0)
    assert np.array_equal(mixer.hand[3], [0, 0, 0, 1])


@pytest.mark.parametrize("model", [combiners.Ridge(), combiners.Hedge(priors={"a": 2})])
def test_what_has_no_meaning_along_a_path_is_refused(model):
    with pytest.raises(ValueError, match="path"):
        model._path_scalars(classifying=False)
