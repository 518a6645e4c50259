"""Compiling ahead of the first row."""

from collections.abc import Iterator, Mapping
from typing import Any

from river import dummy, stats

from river_lanol import combiners, presets
from river_lanol._ensemble.engine import Engine
from river_lanol._ensemble.estimators import Compiled
from river_lanol._learners.forest import NetForestClassifier, NetForestRegressor
from river_lanol._learners.single import LocallyAdaptiveRegressor
from river_lanol._timing.notebook import Notebook
from river_lanol._transformer import HierarchicalNet
from river_lanol.aggregation import AggregatedRegressor
from river_lanol.combiners._roster import Roster


def _compiled_parts(value: Any, seen: set[int]) -> Iterator[Engine | Roster | Notebook]:
    """Search a model, a pipeline or a wrapper."""
    if id(value) in seen:
        return
    seen.add(id(value))
    inner: Any = ()
    if isinstance(value, Compiled) and value._built is None:
        yield value.clone()._engine  # an untrained model builds its own on first use
    if isinstance(value, Engine | Roster | Notebook):
        yield value
    if isinstance(value, Mapping | list | tuple):
        inner = value.values() if isinstance(value, Mapping) else value
    elif type(value).__module__.partition(".")[0] in ("river", "river_lanol"):
        inner = getattr(value, "__dict__", {}).values()
    for each in list(inner):
        yield from _compiled_parts(each, seen)


def _small_ensemble() -> AggregatedRegressor:
    return AggregatedRegressor([dummy.StatisticRegressor(stats.Mean())])


def warm_up(*models: Any) -> None:
    """Compile now what would otherwise compile on first use, and keep it in the cache on disk.

    Call it while building an image, or before a server takes requests.

    Parameters
    ----------
    models
        Compile only what these models or pipelines need. They learn nothing. By default, compile
        what every learner, preset and combiner needs.
    """
    # The single nets share their code, as do all combiners but the last two.
    models = models or (
        NetForestRegressor(),
        NetForestClassifier(),
        LocallyAdaptiveRegressor(),
        presets.local_lipschitz([1.0], dim=1),
        presets.local_loss([0.5], lipschitz=1.0, dim=1),
        HierarchicalNet(),
        combiners.Hedge(),
        combiners.Ridge(),
        combiners.Stacker(),
        _small_ensemble(),
    )
    for part in _compiled_parts(models, set()):
        if isinstance(part, Notebook):
            _small_ensemble().learn_one({"a": 0.0}, 0.0)
            continue
        with part.lock:
            if isinstance(part, Engine):
                part.run(part.address, part.reader.address, 0, 0)
                part.read({})
            else:
                part.warm_up()
