"""Whatever is done to a model, it equals a twin that saw only the good calls, row by row."""

import math
import pickle

import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.learners import COMPILED, answer, each, is_classifier, messy, state, teach, wordy

numbers = st.floats(-3, 3) | st.floats(allow_infinity=False) | st.none()
words = st.sampled_from(["Oslo", "Lima", "", None])
rows = st.fixed_dictionaries(
    {}, optional={"a": numbers, "b": numbers, 3: numbers, "late0": numbers, "city": words}
)
targets = st.integers(0, 5)
weights = st.sampled_from([1.0, 1.0, 0.0, 1e-3, 50.0])
bad_values = st.sampled_from([math.inf, [1], {}])


class Usage(RuleBasedStateMachine):
    def __init__(self, make):
        super().__init__()
        self.model, self.twin = make(max_size=0.25), make(max_size=0.25)

    @rule(x=rows, y=targets, w=weights, predicts_first=st.booleans())
    def learn(self, x, y, w, predicts_first):
        if predicts_first:
            assert answer(self.model, x) == answer(self.twin, x)
        self.model.learn_one(dict(reversed(x.items())), y, w)
        self.twin.learn_one(x, y, w)

    @rule(lessons=st.lists(st.tuples(rows, targets, weights), min_size=1, max_size=4))
    def learn_a_frame(self, lessons):
        xs, ys, ws = zip(*lessons)
        self.model.learn_many(pd.DataFrame(list(xs)), ys, ws)
        for lesson in lessons:
            self.twin.learn_one(*lesson)

    @rule(lessons=st.lists(st.tuples(rows, targets, weights), min_size=1, max_size=4))
    def predict_and_learn_a_frame(self, lessons):
        xs, ys, ws = zip(*lessons)
        self.model.predict_learn_many(pd.DataFrame(list(xs)), ys, ws)
        for lesson in lessons:
            answer(self.twin, lesson[0])
            self.twin.learn_one(*lesson)

    @rule(stream=st.sampled_from([messy, wordy]), seed=st.integers(0, 9))
    def learn_other_features(self, stream, seed):
        for model in (self.model, self.twin):
            teach(model, stream(model, 40, seed))

    @rule(x=rows)
    def predict(self, x):
        before, given = state(self.model), answer(self.model, x)
        assert state(self.model) == before
        assert given == answer(self.twin, x)
        if is_classifier(self.model):
            assert not given or sum(given.values()) == pytest.approx(1)
        else:
            assert math.isfinite(given)

    @rule()
    def restart(self):
        self.model = pickle.loads(pickle.dumps(self.model))

    @rule(x=rows, name=st.sampled_from(["a", "city", "unseen"]), value=bad_values)
    def offer_a_bad_row(self, x, name, value):
        with pytest.raises((TypeError, ValueError)):
            self.model.learn_one(x | {name: value}, 6)

    @rule(x=rows, lesson=st.sampled_from([(None, 1), (math.nan, 1), (6, -1)]))
    def offer_a_bad_target_or_weight(self, x, lesson):
        with pytest.raises(ValueError):
            self.model.learn_one(x, *lesson)

    @invariant()
    def equals_its_twin(self):
        assert state(self.model) == state(self.twin)


@each(COMPILED)
def test_any_order_of_calls(make):
    quick = settings(max_examples=10, stateful_step_count=25)
    run_state_machine_as_test(lambda: Usage(make), settings=quick)
