"""Whatever stretches of bad data came before, a learner is soon as good as a fresh one."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from examples.benchmarks import segments
from examples.benchmarks.segments import LARGEST_EXPONENT, Segment
from river_lanol import presets
from tests.learners import each

PRESETS = {
    "local_lipschitz": lambda: presets.local_lipschitz((1, 2), dim=4),
    "local_dimension": lambda: presets.local_dimension((4, 3), lipschitz=1),
    "local_loss": lambda: presets.local_loss((0.5, 1), lipschitz=1, dim=4),
}
segment = st.builds(
    Segment,
    st.sampled_from(segments.KINDS),
    st.sampled_from(segments.COLUMNS),
    st.integers(-LARGEST_EXPONENT, LARGEST_EXPONENT),
    st.sampled_from([300, 20, 1500]),
)
streams = st.lists(segment, min_size=1, max_size=3)


def tries(n_examples):
    return settings(max_examples=n_examples, phases=[Phase.explicit, Phase.generate])


def check_recovery(model, stream, clean_rows):
    is_finite, ratio = segments.episode(model, stream, np.random.default_rng(0), clean_rows)
    assert is_finite and ratio <= segments.TOLERANCE


@each(segments.COMPILED)
@tries(10)
@given(stream=streams)
@example(stream=[Segment("scaled", "c", 2, 1200)])  # too mild to look like a change of unit
@example(stream=[Segment("scaled", "b", -5, 200)])  # noise in its slopes grows with the spread
@example(stream=[Segment("scaled", "target", 12, 1500)])
@example(stream=[Segment("constant", "target", 0, 1500)])
def test_a_learner_recovers(make, stream):
    check_recovery(make(), stream, segments.CLEAN_ROWS)


def in_turn(kind, column, exponents, n_rows):
    return [Segment(kind, column, exponent, n_rows) for exponent in exponents]


@each(segments.COMPILED)
@pytest.mark.parametrize(
    "episodes",
    [
        in_turn("scaled", "target", [3, 9, 5, 11, 4, 8, 6, 10], 500),
        in_turn("scaled", "a", [3, 9, 5, 11, 4, 8], 500),
        [Segment("scaled", "target", 12, 500), Segment("monotone", "a", -8, 20_000)],
        [Segment("monotone", "target", 2, 30_000)],
        [Segment("monotone", "c", 4, 20_000)],
    ],
    ids=["targets", "features", "narrow_after_wild", "level_falls", "junk_for_long"],
)
def test_a_learner_recovers_again_and_again(make, episodes):
    model, rng = make(), np.random.default_rng(0)
    results = [segments.episode(model, [each], rng) for each in episodes]
    assert all(is_finite and ratio <= segments.TOLERANCE for is_finite, ratio in results)


@each(segments.AGGREGATED)
@tries(2)
@given(stream=streams)
@example(stream=[Segment("scaled", "idle", 12, 300), Segment("bursts", "target", 9, 300)])
def test_an_aggregate_recovers_though_one_member_never_does(make, stream):
    check_recovery(make(), stream, clean_rows=2500)


@each(PRESETS)
@tries(10)
@given(stream=streams)
def test_a_preset_stays_in_its_range(make, stream):
    """The paper's learners forget nothing, so they promise no recovery."""
    rng = np.random.default_rng(0)
    table = pd.concat([segments.spoiled(rng, each) for each in stream]).clip(-1, 1) / 2
    model = make()
    errors = segments.back_test(model, table.assign(target=table.target + 0.5))
    assert 0 <= errors.min() and errors.max() <= (2 if hasattr(model, "_multiclass") else 1)
