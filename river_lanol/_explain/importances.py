"""What a forest loses when each feature is shuffled, measured on rows that it has kept.

The loss is the one to expect if the answer to the whole row is right: the squared change of a
prediction, or the KL divergence of the probabilities. The rows' own targets would reward whatever
the members have memorised, and are far noisier.
"""

from collections.abc import Hashable, Iterator

import numpy as np

from river_lanol._ensemble.capacity import users_name
from river_lanol._ensemble.engine import Engine
from river_lanol._explain import examples
from river_lanol._explain.examples import Examples
from river_lanol._explain.hybrids import Prober
from river_lanol._inputs.frames import Floats

_MOST_ROWS, _FEWEST_ROWS = 1500, 32
_MOST_ANSWERS, _MOST_HOSTED_ANSWERS = 20_000, 5000
_MOST_VALUES = 2**23  # in all the rows that are answered
_FEWEST_FEATURES = 64  # that are tried, however wide the rows
_LEAST_PROBABILITY = 1e-4


def _kept_rows(engine: Engine, n_answers: int) -> Examples:
    """Return as many stored rows as there is time for, at one answer for each of their values."""
    width = 1 + examples.usual_width(engine)
    count = min(max(int(min(n_answers, _MOST_VALUES / width) / width), _FEWEST_ROWS), _MOST_ROWS)
    return examples.stored(engine, examples.spread_over(engine.parts["store"].n_rows, count))


def _unique_ids(engine: Engine) -> set[Hashable]:
    """Return the categories whose values never recur, so that what is learned of them is idle."""
    vocabulary, rows = engine.vocabulary, _kept_rows(engine, _MOST_VALUES).rows
    slots = {name: vocabulary.slots[name] for name in vocabulary.categories}
    values = {name: [row[slot] for row in rows if slot in row] for name, slot in slots.items()}
    return {name for name, each in values.items() if len(set(each)) == len(each) >= _FEWEST_ROWS}


def _features_to_try(prober: Prober, kept: Examples) -> set[Hashable]:
    """Return all features, or for very wide rows those that look the most relevant."""
    inputs, slots = prober.engine.inputs, np.array(list(prober.names), np.int64)
    n_values = max(sum(map(len, kept.rows)), 1)
    most = max(_MOST_VALUES // n_values, _FEWEST_FEATURES)
    if n_values > most * len(kept.rows):
        slots = slots[np.lexsort((-inputs.explained[slots], inputs.column_of[slots] == 0))[:most]]
    return {users_name(prober.names[slot]) for slot in slots.tolist()} - _unique_ids(prober.engine)


def _forgetting_each(prober: Prober, kept: Examples) -> Iterator[int]:
    """Go through the kept rows, each hidden from KNN in its turn.

    KNN would recall a whole row's own target and lose it with any shuffle, even of a useless
    feature.
    """
    store = prober.engine.parts["store"]
    try:
        for row, number in enumerate(kept.numbers.tolist()):
            store.hidden = number + 1
            yield row
    finally:
        store.hidden = 0


def _losses(whole: Floats, shuffled: Floats, is_classifier: bool) -> Floats:
    if not is_classifier:
        return (shuffled[:, 0] - whole[0]) ** 2  # type: ignore[no-any-return]
    whole, shuffled = whole + _LEAST_PROBABILITY, shuffled + _LEAST_PROBABILITY
    return np.maximum(np.log(whole / shuffled) @ whole, 0.0)


def measure(engine: Engine) -> dict[Hashable, float]:
    costs = dict.fromkeys(map(users_name, engine.vocabulary.slots), 0.0)
    if not costs:
        return {}
    kept = _kept_rows(engine, _MOST_HOSTED_ANSWERS if engine.externals else _MOST_ANSWERS)
    prober = Prober(engine)
    tried = _features_to_try(prober, kept)
    order = np.random.default_rng(0).permutation(len(kept.rows))
    donors = dict(zip(order.tolist(), np.roll(order, 1).tolist()))
    for row in _forgetting_each(prober, kept):
        pair = prober.pair(kept.rows[row], kept.rows[donors[row]])
        swapped = [i for i, name in enumerate(pair.features) if name in tried]
        is_own = np.array([-1, *swapped])[:, None] != np.arange(len(pair.features))
        answers = prober.answers(pair, is_own)
        losses = _losses(answers[0], answers[1:], engine.is_classifier) * float(kept.weights[row])
        for i, loss in zip(swapped, losses.tolist()):
            costs[pair.features[i]] += loss
    total = sum(costs.values())
    ranked = sorted(costs, key=costs.__getitem__, reverse=True)
    return {name: costs[name] / total if total else 1 / len(costs) for name in ranked}
