"""`max_size`, and the limits on features and classes that it sets."""

import gc
import mmap
import pickle
import random
import tracemalloc

import numpy as np
import pytest
from river import preprocessing, tree

import river_lanol as lanol
from tests.learners import (
    CLASSIFIERS,
    COMPILED,
    DEFAULTS,
    WITH_RIVER_EXPERTS,
    each,
    error,
    is_full,
    smooth,
    state,
    target,
    teach,
    wordy,
)

MIB = 2**20


def many_classes(model, n):
    rng = random.Random(0)
    return [(x, rng.randrange(1 + 40 * t // n)) for t, (x, _) in enumerate(smooth(model, n))]


def wide(model, n):
    noise = np.random.default_rng(0).random((n, 500)).tolist()
    return [(x | dict(enumerate(more)), y) for (x, y), more in zip(smooth(model, n), noise)]


def many_ids(model, n):
    return [(x | {"id": f"user{t}"}, y) for t, (x, y) in enumerate(smooth(model, n))]


def long_names(model, n):
    return [(x | {f"{t:>2000}": 1}, y) for t, (x, y) in enumerate(smooth(model, n))]


def many_layouts(model, n):
    rng = random.Random(0)
    return [
        (x | {f"word{i}": 1.0 for i in rng.sample(range(600), 5)}, y)
        for x, y in smooth(model, n // 2)
        for _ in range(2)
    ]


def written_bytes(model):
    """Count what the arenas hold, which Python's allocator does not see."""
    parts = [each for part in model._engine.parts.values() for each in part.with_parts()]
    return sum(
        getattr(part, name)[: field.used_shape(part)[0]].nbytes
        for part in parts
        for name, field in part.tables.items()
        if isinstance(part.arena_of(field)[0], mmap.mmap)
    )


@each(COMPILED)
@pytest.mark.parametrize(
    ("stream", "n"),
    [
        (smooth, 8000),
        (wide, 800),
        (wordy, 2000),
        (many_ids, 8000),
        (long_names, 1200),
        (many_layouts, 2400),
    ],
)
def test_memory_stays_within_max_size(make, stream, n):
    model = make(max_size=1)
    rows = stream(model, n)
    for start in range(0, n, n // 4):
        teach(model, rows[start : start + n // 4])
        assert model._raw_memory_usage <= MIB
    assert len(pickle.dumps(model)) <= MIB


@each(CLASSIFIERS)
def test_balls_make_room_for_new_classes(make):
    model = make(max_size=1)
    teach(model, many_classes(model, 12_000))
    assert is_full(model)
    assert len(model.predict_proba_one({})) == 40
    assert 0.6 * MIB < model._raw_memory_usage <= MIB


@each(CLASSIFIERS)
@pytest.mark.parametrize("max_size", [0.25, 1, 4])
def test_the_most_features_and_the_most_classes_fit_together(make, max_size):
    model, rng = make(max_size=max_size), random.Random(0)
    width, n_classes = int(512 * max_size), max(int(40 * max_size), 16)
    for t in range(n_classes + 40):
        model.learn_one({f"x{i + t * 9}": rng.random() for i in range(width)}, t % n_classes)
    assert model._engine.parts["store"].room >= 4096
    assert model._raw_memory_usage <= max_size * MIB


@each(DEFAULTS)
def test_rivers_memory_report_is_near_the_truth_also_in_a_pipeline(make):
    rows = smooth(make(), 3000)
    teach(make(), rows[:100])  # fills the caches that all models share
    tracemalloc.start()
    model = teach(make(), rows)
    gc.collect()
    truth = tracemalloc.get_traced_memory()[0] + written_bytes(model)
    tracemalloc.stop()
    assert model._raw_memory_usage == pytest.approx(truth, rel=0.1)
    piped = preprocessing.StandardScaler() | model
    assert piped._raw_memory_usage == pytest.approx(truth, rel=0.1)


@each(DEFAULTS)
def test_a_new_model_holds_no_spare_capacity(make):
    model = teach(make(), smooth(make(), 10))
    assert len(pickle.dumps(model)) < model._raw_memory_usage < 0.3 * MIB


@each(DEFAULTS)
def test_at_the_cap_a_region_never_seen_is_learned(make):
    model = make(max_size=0.25)
    for shift in range(4):
        teach(model, [(x | {"a": x["a"] - shift}, y) for x, y in smooth(model, 1500, shift)])
    assert model._engine.parts["store"].n_rows < 3000
    elsewhere = [({"a": x["b"] + 5, "b": x["a"] - 5, "c": 0}, y) for x, y in smooth(model, 3000, 1)]
    assert error(model, elsewhere, 1000) < 2 * error(make(max_size=0.25), elsewhere, 1000)


@each(DEFAULTS)
def test_stale_features_make_room_and_learning_goes_on(make):
    model = teach(make(max_size=0.5), wordy(make(), 1500))
    renamed = [({f"new {name}": 1 for name in x}, y) for x, y in wordy(model, 2500, seed=1)]
    assert error(model, renamed, 500) < 0.1
    assert len(state(model)["features"]) < 400


@each(DEFAULTS)
def test_ids_that_never_return_do_little_harm(make):
    with_ids, without = (stream(make(), 3000) for stream in (many_ids, smooth))
    assert error(make(max_size=1), with_ids, 1000) < 1.25 * error(make(max_size=1), without, 1000)


@each(
    WITH_RIVER_EXPERTS
    | {
        "growing_trees": lambda **params: lanol.LocallyAdaptiveRegressor(
            lanol.HierarchicalNet(depth=3), tree.HoeffdingTreeRegressor(), **params
        )
    }
)
def test_river_experts_count_towards_max_size(make):
    model = make(max_size=0.25)
    for seed in range(4):
        teach(model, smooth(model, 200, seed))
        assert model._raw_memory_usage <= 1.25 * 0.25 * MIB


def test_the_nets_own_max_size_applies_unless_the_learner_sets_one():
    model = lanol.LocallyAdaptiveRegressor(lanol.HierarchicalNet(max_size=0.1))
    assert teach(model, smooth(model, 1500))._raw_memory_usage <= 0.1 * MIB
    larger = lanol.LocallyAdaptiveRegressor(lanol.HierarchicalNet(max_size=0.1), max_size=32)
    for model in (larger, larger.clone(), pickle.loads(pickle.dumps(larger))):
        model.learn_one(dict.fromkeys(range(16_384), 1.0), 1.0)
        assert len(state(model)["features"]) == 16_384


@each(DEFAULTS)
def test_a_row_of_10000_features_is_learned_and_one_past_the_limit_is_refused(make):
    model = make()
    y = target(model, 1.0)
    model.learn_one(dict.fromkeys(range(10_000), 1.0), y)
    before = state(model)
    assert len(before["features"]) == 10_000
    with pytest.raises(ValueError, match=r"32,769 features.*32,768.*max_size"):
        model.learn_one(dict.fromkeys(range(32_769), 1.0), y)
    assert state(model) == before


@each(CLASSIFIERS)
def test_1280_classes_are_learned_and_one_more_is_refused(make):
    model = teach(make(max_size=32), [({"x": t}, t) for t in range(1280)])
    before = state(model)
    with pytest.raises(ValueError, match=r"'extra'.*1,280 classes.*max_size"):
        model.learn_one({"x": 0, "unseen": 1}, "extra")
    assert state(model) == before
    assert sum(model.predict_proba_one({"x": 5}).values()) == pytest.approx(1)
    assert model._raw_memory_usage <= 32 * MIB
