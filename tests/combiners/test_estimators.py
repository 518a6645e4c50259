"""Input, saved state, batches and threads."""

import copy
import decimal
import pickle
import pickletools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import checks
from river.optim import losses

from river_lanol import combiners
from tests.combiners.cases import default, every_rule, exact, noisy, run

ROWS = noisy(40, noises=(1, 2)) + noisy(160, noises=(1, 2, 3, 4, 5), seed=1, asleep=0.4)
both_engines = pytest.mark.parametrize("name", ["FTRLHedge", "Ridge"])


@every_rule
def test_river_conventions(name):
    checks.check_estimator(default(name))


@every_rule
def test_key_order_and_the_spelling_of_sleep_change_nothing(name):
    asleep = [None, float("nan"), pd.NA, "", {}]
    other = [({k: x.get(k, asleep[t % 5]) for k in "edcba"}, y) for t, (x, y) in enumerate(ROWS)]
    assert np.array_equal(run(default(name), other), run(default(name), ROWS))


@both_engines
def test_any_kind_of_number_and_of_name_will_do(name):
    x = {1: True, "b": np.float32(2), (3,): decimal.Decimal(3), None: np.int64(4)}
    plain = {key: float(value) for key, value in x.items()}
    assert np.array_equal(run(default(name), [(x, 1)] * 3), run(default(name), [(plain, 1.0)] * 3))


@every_rule
def test_predictions_and_weightless_rows_teach_nothing(name):
    run(model := default(name), ROWS)
    before = pickle.dumps(model)
    newcomers = dict.fromkeys(range(30), 1.0) | {"a": 2.0}
    model.debug_one(newcomers), model.weights, model.health
    model.learn_one(newcomers, 1.0, w=0)
    assert pickle.dumps(model) == before
    model.predict_one(newcomers), model.predict_many(pd.DataFrame([newcomers] * 9))
    assert np.array_equal(run(model, ROWS), run(pickle.loads(before), ROWS))


@both_engines
@pytest.mark.parametrize(
    "x, y, w, message",
    [
        ({"a": 1.0, "b": "3.2"}, 1, 1, "'b' is '3.2'.*converters"),
        ({"a": 1.0, "b": np.str_("3.2")}, 1, 1, "'b' is '3.2'"),
        ({"a": 1.0, "b": np.inf}, 1, 1, "'b' is inf"),
        ({"a": 1.0, "b": 10**400}, 1, 1, "finite"),
        ({"new": 1.0, "b": [1.0]}, 1, 1, "not a number"),
        ([1.0, 2.0], 1, 1, "dict"),
        (dict.fromkeys(range(20_001), 1.0), 1, 1, "limit"),
        ({"new": 1.0}, None, 1, "target"),
        ({"new": 1.0}, np.nan, 1, "target"),
        ({"new": 1.0}, 1, -1, "weight"),
        ({"new": 1.0}, 1, np.nan, "weight"),
    ],
)
def test_a_refusal_leaves_the_model_as_it_was(name, x, y, w, message):
    run(model := default(name), ROWS[:40])
    before = pickle.dumps(model)
    with pytest.raises((TypeError, ValueError), match=message):
        model.learn_one(x, y, w)
    assert pickle.dumps(model) == before


def test_losses_and_probabilities_out_of_range_are_refused():
    model = combiners.Hedge(loss=losses.Log())
    model.learn_one({"a": 0.0, "b": 1.0}, True)
    before = pickle.dumps(model)
    for bad in (
        lambda: model.learn_one({"a": 0.5, "b": 1.5}, True),
        lambda: model.learn_one({"a": 0.5, "b": 0.5}, 2),
        lambda: model.learn_many(pd.DataFrame({"a": [0.5, 0.5]}), [1, 2]),
        lambda: model.learn_losses({"a": 0.5, "b": -0.1}),
        lambda: model.learn_losses_many([[0.5, 0.5], [0.5, 2]]),
        lambda: model.learn_losses_many([0.5, 0.5]),
    ):
        with pytest.raises(ValueError, match="must be"):
            bad()
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("Hedge", {"eta": 0}),
        ("Hedge", {"gradient": "yes"}),
        ("FixedShare", {"share": 1}),
        ("BOA", {"loss_range": float("nan")}),
        ("BOA", {"loss": "squared"}),
        ("BOA", {"loss": losses.Log(weight_pos=2)}),
        ("MLPoly", {"loss": losses.Quantile(1.5)}),
        ("MLPoly", {"priors": [1, 2]}),
        ("Ridge", {"priors": {"a": 0}}),
        ("Ridge", {"l2": -1}),
    ],
)
def test_bad_arguments_are_refused_at_construction(name, arguments):
    with pytest.raises((TypeError, ValueError), match="must be"):
        default(name, **arguments)


@every_rule
@pytest.mark.parametrize("at", [0, 41, 120])
def test_copies_resume_bit_for_bit(name, at):
    run(model := default(name, priors={"d": 2}), ROWS[:at])
    twins = pickle.loads(pickle.dumps(model)), copy.deepcopy(model), model.clone({}, True)
    expected = run(model, ROWS[at:])
    assert all(np.array_equal(run(twin, ROWS[at:]), expected) for twin in twins)


@every_rule
def test_a_pickle_names_no_private_module(name):
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(default(name)))]
    assert [word for word in words if "river_lanol" in str(word)] == ["river_lanol.combiners"]


@both_engines
@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state.update(format=99),
        lambda state: state["learned"]["experts"].pop(),
        lambda state: state["learned"]["tables"].update(n_experts=9),
        lambda state: state["learned"]["tables"].update(mix_scale=np.nan),
        lambda state: state["learned"]["tables"].pop("last_awake"),
    ],
)
def test_a_damaged_state_is_refused(name, damage):
    run(model := default(name), ROWS)
    damage(state := model.__getstate__())
    with pytest.raises(ValueError, match=r"damaged|format version"):
        object.__new__(type(model)).__setstate__(state)


@both_engines
def test_rivers_memory_report_counts_the_model_and_not_the_compiler(name):
    run(model := default(name), ROWS)
    assert model._raw_memory_usage < 20_000


@both_engines
def test_endless_names_push_out_the_longest_sleepers(name, monkeypatch):
    model = default(name)
    monkeypatch.setattr(type(model._roster.panel), "most_experts", 16)
    rows = [({"a": x["a"], f"guest {t}": x["c"]}, y) for t, (x, y) in enumerate(noisy(300))]
    run(model, rows)
    assert len(model.weights) <= 16
    assert {"a", "guest 299", "guest 292"} <= set(model.weights)
    assert max(model.weights, key=model.weights.get) == "a"


@every_rule
@pytest.mark.parametrize("make", [default, exact])
@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_batches_equal_the_row_loop(name, make, library):
    X = library({k: [x.get(k) for x, _ in ROWS] for k in "cabed"})
    w = np.resize([1.0, 0.0, 2.5], len(ROWS))
    one, many = make(name), make(name)
    expected = run(one, [(x, y, weight) for (x, y), weight in zip(ROWS, w)])
    assert np.array_equal(many.predict_learn_many(X, [y for _, y in ROWS], w), expected)
    assert pickle.dumps(many) == pickle.dumps(one)
    assert np.array_equal(many.predict_many(X), [one.predict_one(x) for x, _ in ROWS])


def test_a_batch_of_losses_returns_the_weights_played():
    rows = pd.DataFrame({"b": [0.1, 0.9, None], "a": [None, 0.2, 0.4]}, index=[7, 8, 9])
    one, many, calls = combiners.OMDHedge(), combiners.OMDHedge(), []
    played = many.learn_losses_many(rows, progress=lambda *counts: calls.append(counts))
    for row in rows.to_dict("records"):
        one.learn_losses(row)
    assert played.to_dict("list") == {"b": [1, 0.5, 0], "a": [0, 0.5, 1]}
    assert (played.index.tolist(), calls[-1], many.weights) == ([7, 8, 9], (3, 3), one.weights)


@both_engines
def test_nothing_of_a_refused_batch_is_learned(name):
    model = default(name)
    with pytest.raises(ValueError, match=r"Row 2 .* 'a' is inf"):
        model.learn_many(pd.DataFrame({"a": [1, 2, np.inf]}), [1, 2, 3])
    assert model.weights == {}


@both_engines
def test_threads_see_only_whole_updates(name):
    model, twin, probe = default(name), default(name), dict(zip("abcde", range(5)))
    states = {twin.predict_one(probe)}
    for x, y in ROWS * 5:
        twin.learn_one(x, y)
        states.add(twin.predict_one(probe))
    with ThreadPoolExecutor(3) as pool:
        seen = pool.map(lambda _: {model.predict_one(probe) for _ in range(500)}, range(3))
        run(model, ROWS * 5)
        assert set().union(*seen) <= states
    assert model.weights == twin.weights


@every_rule
@pytest.mark.parametrize("make", [default, exact])
def test_debug_one_adds_up_to_the_prediction(name, make):
    run(model := make(name), ROWS)
    x = {"a": 40.0, "b": None, "c": 45.0, "stranger": 60.0}
    *awake, asleep, total = [line.split() for line in model.debug_one(x, 9).splitlines()[1:]]
    assert asleep == ["b", "asleep"]
    assert sum(float(line[-1]) for line in awake) == pytest.approx(float(total[-1]))
    assert float(total[-1]) == pytest.approx(model.predict_one(x))
