"""What a model has learned as plain data: one record for each part."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from river_lanol._ensemble import assembly
from river_lanol._ensemble.assembly import Recipe
from river_lanol._ensemble.capacity import Capacity
from river_lanol._ensemble.engine import Engine, engine_class
from river_lanol._ensemble.rival import Rival
from river_lanol._runtime.saving import FORMAT, checksum
from river_lanol._runtime.tables import Tables

Record = dict[str, Any]
_SEALED = ("slots", "marks", "takes_clocks", "budget", "is_fitted")  # a format may lack some
_SHARED_WITH_RIVAL = ("slots", "n_slots", "n_columns", "outputs")
# Saved tables must agree with the recipe on these.
_SETTINGS = {
    "driver": ("stages", "n_members", "can_test", "target_is_bounded"),
    "inputs": ("is_classifier", "is_euclidean"),
    "board": ("width",),
    "store": ("is_searched",),
    "ledger": ("width",),
}


def record(kind: str, fields: Mapping[str, Any]) -> Record:
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    params = {name: value for name, value in fields.items() if name not in arrays}
    return {"kind": kind, "params": params, "arrays": arrays}


def kinds(spans: list[assembly.Span]) -> dict[str, str]:
    return {f"member {span.name}": span.member.kind for span in spans}


def sealed(learned: Mapping[str, Any]) -> int:
    parts = [*learned["parts"].values(), *(learned.get("rival") or {"parts": {}})["parts"].values()]
    fields = [part[half] for part in parts for half in ("params", "arrays")]
    return checksum(*fields, {name: learned[name] for name in _SEALED if name in learned})


def checked(learned: Mapping[str, Any]) -> Mapping[str, Any]:
    if sealed(learned) != learned["checksum"]:
        raise ValueError("its tables do not match their checksum")
    return learned


def _save_account(account: Capacity) -> dict[str, Any]:
    named, parts = kinds(account.spans), account.parts.items()
    return {
        "parts": {name: record(named.get(name, name), part.save()) for name, part in parts},
        "externals": {name: external.save() for name, external in account.externals.items()},
    }


def save(engine: Engine) -> dict[str, Any]:
    learned = {
        "format": FORMAT,
        **_save_account(engine),
        "rival": engine.rival and _save_account(engine.rival),
        "advice": {span.name: list(span.advice) for span in engine.spans},
        **engine.vocabulary.save(),
        "classes": list(engine.classes),
        "budget": engine.recipe.task.budget,
        "is_fitted": engine.is_fitted,
        "spellings": {name: dict(known) for name, known in engine.spellings.items()},
    }
    return learned | {"checksum": sealed(learned)}


def _load_parts(recipe: Recipe, saved: Mapping[str, Any], advice: Any) -> dict[str, Tables]:
    spans, width = assembly.lay_out_members(recipe)
    blank, named = assembly.new_parts(recipe, spans, width), kinds(spans)
    if list(saved["parts"]) != list(blank) or advice != {s.name: list(s.advice) for s in spans}:
        raise ValueError("its parts are not those of its members")
    parts = {}
    for name, part in saved["parts"].items():
        kind = type(blank[name])
        if part["kind"] != named.get(name, name):
            raise ValueError(f"its {name} is of another kind")
        parts[name] = kind.load(part["params"] | part["arrays"])
        for setting in _SETTINGS.get(name, ()):
            if getattr(parts[name], setting) != getattr(blank[name], setting):
                raise ValueError(f"its tables were made with other parameters ({setting})")
    return parts


def _check_sizes(engine: Capacity) -> None:
    inputs, store = engine.inputs, engine.parts["store"]
    for name, sizes in engine.planned_sizes(inputs.slots, inputs.outputs).items():
        if not engine.parts[name].has_sizes(sizes):
            raise ValueError(f"its {name} does not fit its features and classes")
    labels = store.row_targets[: store.n_rows]
    if len(engine.classes) != inputs.n_outputs * inputs.is_classifier or (
        engine.is_classifier and not ((labels >= 0) & (labels < inputs.n_outputs)).all()
    ):
        raise ValueError("the classes do not fit the outputs")
    if store.is_searched and store.dims < inputs.n_columns - 1:
        raise ValueError("the stored rows do not fit the features")


def load(recipe: Recipe, nominal: Iterable[Hashable], saved: dict[str, Any]) -> Engine:
    """Rebuild an engine. Raise ValueError if a kernel could not safely run on it."""
    checked(saved)
    engine = engine_class(recipe)(recipe, nominal, _load_parts(recipe, saved, saved["advice"]))
    s, slots = engine.inputs, saved["slots"].tolist()
    free = set(range(1, s.n_slots)) - set(slots)
    if len(slots) != s.n_slots - 1 - len(free):
        raise ValueError("the features do not fit their slots")
    engine.set_classes(saved["classes"])
    engine.vocabulary.load(saved)
    if saved["rival"] is not None:
        engine.rival = Rival(engine, _load_parts(recipe, saved["rival"], saved["advice"]))
        if any(getattr(engine.rival.inputs, k) != getattr(s, k) for k in _SHARED_WITH_RIVAL):
            raise ValueError("its rival does not fit its features")
    for account, its_own in zip(engine.accounts, (saved, saved["rival"])):
        _check_sizes(account)
        if its_own["externals"].keys() != account.externals.keys():
            raise ValueError("its River models are not those of its members")
        for name, external in account.externals.items():
            external.load(its_own["externals"][name])
    engine.spellings = {name: dict(known) for name, known in saved["spellings"].items()}
    engine.free_slots, engine.is_fitted = sorted(free, reverse=True), saved["is_fitted"]
    engine.refitted()
    return engine
