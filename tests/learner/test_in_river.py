"""The learners among River's own checks, pipelines and wrappers."""

import inspect
import math

import numpy as np
import pandas as pd
import pytest
from river import (
    checks,
    compat,
    compose,
    conf,
    datasets,
    ensemble,
    evaluate,
    metrics,
    preprocessing,
    time_series,
)

import river_lanol as lanol
from river_lanol import combiners, experts, presets, radii
from tests.learners import (
    CLASSIFIERS,
    DEFAULTS,
    REGRESSORS,
    answers,
    each,
    error,
    smooth,
    state,
    teach,
)

ALONE = (lanol.HierarchicalNet, *(getattr(experts, name) for name in experts.__all__))


@each(DEFAULTS | {kind.__name__: kind for kind in ALONE})
def test_rivers_checks_pass_with_none_skipped(make):
    assert not make()._unit_test_skips()
    checks.check_estimator(make())


@pytest.mark.parametrize(
    "model",
    [
        presets.local_lipschitz((1, 4), 6),
        presets.local_dimension((6, 2), 1),
        presets.local_loss((0.5, 1), 1, 9),
    ],
    ids=presets.__all__,
)
def test_a_preset_passes_rivers_checks_once_their_targets_are_in_its_range(model):
    checks.check_estimator(model)
    for check in checks.yield_checks(model):
        if check.__name__ in model._unit_test_skips():
            check(model.clone(), dataset=[(x, y / 100) for x, y in check.keywords["dataset"]])


@each(DEFAULTS)
def test_a_clone_starts_afresh(make):
    model = make(max_size=1, nominal_attributes=())
    rows = smooth(model, 50)
    assert answers(model, rows) == answers(model.clone(), rows)


@each(DEFAULTS)
def test_a_scaler_in_front_changes_little(make):
    rows = smooth(make(), 1500)
    piped = error(preprocessing.StandardScaler() | make(), rows, last=1000)
    assert piped == pytest.approx(error(make(), rows, last=1000), rel=0.2)


@each(DEFAULTS)
def test_a_row_is_learned_as_it_is_now_and_not_as_it_was_predicted(make):
    model, twin, learned = make(), make(), []
    for x, y in smooth(model, 100):
        model.predict_one(x)
        twin.predict_one(dict(x))
        x["a"] += 0.25
        model.learn_one(x=x, y=y, w=1.0)
        twin.learn_one(dict(x), y)
        learned.append(x["a"])
    assert state(model) == state(twin)
    slot = model._engine.vocabulary.slots["a"]
    assert model._engine.inputs.mean[slot] == pytest.approx(np.mean(learned), abs=0.02)


@each(REGRESSORS)
def test_labels_may_come_late_and_out_of_order(make):
    rows = smooth(make(), 1500)
    score = evaluate.progressive_val_score(
        rows, make(), metrics.MAE(), delay=lambda x, y: 1 + int(20 * abs(x["c"]))
    )
    assert score.get() < 0.25


@pytest.mark.parametrize("wrapper", [ensemble.BaggingClassifier, ensemble.AdaBoostClassifier])
@each(CLASSIFIERS)
def test_under_bagging_and_boosting(make, wrapper):
    model = wrapper(make(), n_models=3, seed=1)
    score = evaluate.progressive_val_score(datasets.Bananas().take(1000), model, metrics.Accuracy())
    assert score.get() > 0.78


@each(REGRESSORS)
def test_under_bagging_for_regression(make):
    model = ensemble.BaggingRegressor(make(), n_models=3, seed=1)
    assert error(model, smooth(model, 1000), last=300) < 0.2


@each(REGRESSORS)
def test_as_the_regressor_of_snarimax(make):
    model = time_series.SNARIMAX(p=3, d=0, q=1, regressor=make())
    wave = [100 + 10 * math.sin(2 * math.pi * t / 12) for t in range(606)]
    for y in wave[:600]:
        model.learn_one(y)
    assert model.forecast(6) == pytest.approx(wave[600:], abs=1.0)


@each(REGRESSORS)
def test_under_the_jackknife(make):
    model, hits = conf.RegressionJackknife(make(), confidence_level=0.9), []
    for x, y in smooth(make(), 1000):
        interval = model.predict_one(x, with_interval=True)
        hits.append(interval.lower <= y <= interval.upper)
        model.learn_one(x, y)
    assert 0.85 < np.mean(hits[500:]) < 0.99


@each(DEFAULTS)
def test_converted_to_scikit_learn(make):
    rows = smooth(make(), 1200)
    X, y = np.array([list(x.values()) for x, _ in rows]), np.array([y for _, y in rows])
    model = compat.convert_river_to_sklearn(make()).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.75


@each(DEFAULTS)
def test_a_pipeline_takes_batches(make):
    xs, ys = zip(*(rows := smooth(make(), 200)))
    model = compose.Select("a", "b", "c") | make()
    model.learn_many(pd.DataFrame(xs), pd.Series(ys))
    assert state(model[-1]) == state(teach(make(), rows))


@pytest.mark.parametrize("name", sorted(set(combiners.__all__) - {"Combiner", "Ridge", "Stacker"}))
@pytest.mark.parametrize("kind", [lanol.LocallyAdaptiveRegressor, lanol.LocallyAdaptiveClassifier])
def test_every_combiner_learns_along_a_path(kind, name):
    model = kind(combiner=getattr(combiners, name)())
    assert error(model, smooth(model, 2000), last=1000) < 0.2


BAD_ARGUMENTS = {
    "max_size": [0, -1, math.nan, math.inf, "32", None, True],
    "nominal_attributes": ["city", 3, [["city"]]],
    "n_nets": [-1, 2.5, 10**6],
    "members": [[], "KNN", [lanol.members.KNN], [preprocessing.StandardScaler()]],
    "seed": ["1", 0.5],
    "confidence_level": [0, 1, 95],
    "net": [radii.Adaptive(), lanol.HierarchicalNet],
    "expert": [preprocessing.StandardScaler(), experts.Mean],
    "combiner": ["hedge", combiners.Hedge],
    "radius": [0.5],
    "depth": [0, 65, 1.5],
    "lean": [-1, math.nan],
    "horizons": [[], [0], 5, [math.nan], [2] * 5],
    "target_range": [(1, 0), (0,), 1, (0, math.inf)],
    "drift": [-1, 2],
    "ratio": [0],
    "max_children": [1],
    "split_after": [0],
    "beam": [0, 1.5],
}
KINDS = (
    lanol.NetForestRegressor,
    lanol.NetForestClassifier,
    lanol.LocallyAdaptiveRegressor,
    lanol.LocallyAdaptiveClassifier,
    radii.Adaptive,
    *ALONE,
)


@pytest.mark.parametrize("kind", KINDS)
def test_a_bad_argument_is_refused_by_name_at_construction(kind):
    for name in inspect.signature(kind).parameters:
        default = inspect.signature(kind).parameters[name].default
        for value in (v for v in BAD_ARGUMENTS.get(name, ()) if v is not default):
            with pytest.raises((TypeError, ValueError), match=name):
                kind(**{name: value})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: presets.local_lipschitz((4, 1), 1), "strictly increasing"),
        (lambda: presets.local_lipschitz((), 1), "constants"),
        (lambda: presets.local_lipschitz({1, 2}, 1), "constants"),
        (lambda: presets.local_dimension((1, 2), 1), "strictly decreasing"),
        (lambda: presets.local_loss((0.5, 2), 1, 1), "exponents"),
        (lambda: presets.local_loss((1,), 0, 1), "lipschitz"),
        (lambda: lanol.HierarchicalNet(radii.LocalLipschitz((1, 2), 1), depth=3), "depth"),
        (lambda: lanol.LocallyAdaptiveRegressor(combiner=combiners.Ridge()), "Ridge"),
        (lambda: lanol.LocallyAdaptiveRegressor(expert=experts.Frequency()), "regressor"),
    ],
)
def test_parts_that_do_not_fit_are_refused(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()
