"""An upgraded model's fields, laid over an untrained model's to make today's records."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from river_lanol._ensemble import records
from river_lanol._ensemble.assembly import Recipe
from river_lanol._ensemble.board import ASLEEP, FIRST_ADVICE
from river_lanol._ensemble.capacity import Capacity
from river_lanol._runtime.saving import FORMAT
from river_lanol._runtime.tables import Tables
from river_lanol._upgrade import upgraded
from river_lanol._upgrade.old import Fields, Old

_MAY_BE_INFINITE = ("tally", "horizons", "lowest", "highest", "floor", "ceiling", "ranges")
_PIECE_TABLES = ("merits", "priors", "is_sound", "silences", "losses", "departures")


def _columns(advice: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(member, piece) for member, pieces in advice.items() for piece in pieces]


def _follow_advice(old: Old, blank: Capacity, advice: Mapping[str, Any]) -> None:
    """Move what is kept for each piece of advice to that piece's place of today."""
    before, now = _columns(old.rest["advice"]), _columns(advice)
    pairs = [(i, before.index(piece)) for i, piece in enumerate(now) if piece in before]
    to, source = np.array(pairs, int).reshape(-1, 2).T
    notes, old_notes = (FIRST_ADVICE + -(-len(each) // 4) * 4 for each in (now, before))
    for part, name, gap in ("board", "trust", 0.0), ("ledger", "advice", ASLEEP):
        fields = old.parts[part]
        fields["width"] = blank.width
        if (said := fields.get(name)) is not None:
            moved = fields[name] = np.full((*said.shape[:-1], blank.width), gap, np.float32)
            moved[..., :FIRST_ADVICE] = said[..., :FIRST_ADVICE]
            moved[..., FIRST_ADVICE + to] = said[..., FIRST_ADVICE + source]
            n = min(blank.width - notes, said.shape[-1] - old_notes)
            moved[..., notes : notes + n] = said[..., old_notes : old_notes + n]
    if before != now and (fields := old.parts.get("member stacker", {})):
        fresh = blank.parts["member stacker"].resized(outputs=blank.inputs.outputs).save()
        for name in fields.keys() & fresh.keys():
            field, new = name.rpartition(".")[2], fresh[name]
            if field in _PIECE_TABLES:
                shape = (*new.shape[:-2], -1)
                new.reshape(shape)[..., to] = fields[name].reshape(shape)[..., source]
            elif field == "covariance":
                square = fields[name].reshape(fields[name].shape[1], -1)[np.ix_(source, source)]
                new.reshape(new.shape[1], -1)[np.ix_(to, to)] = square
            elif field == "leaders":
                new[:] = [to[source == piece].sum() for piece in fields[name]]
            elif field != "chunks":
                continue
            fields[name] = new


def _healed(fields: Fields) -> Fields:
    """Zero whatever had diverged, and have its member start anew."""
    for name, value in list(fields.items()):
        if name not in _MAY_BE_INFINITE and not np.isfinite(value).all():
            zeroed = np.nan_to_num(value, posinf=0.0, neginf=0.0)
            fields[name] = zeroed if isinstance(value, np.ndarray) else float(zeroed)
            fields |= {"age": 0} if "age" in fields else {}
    return fields


def _completed(part: Tables, sizes: dict[str, int], given: Fields, prefix: str = "") -> Fields:
    """Return all fields of a part. A table that has grown keeps the old one in its corner."""

    def find(name: str) -> Any:
        return given.get(prefix + name, given.get(name))

    own = [name for name, scalar in part.scalars.items() if not scalar.is_scratch]
    scalars = {name: getattr(part, name) if find(name) is None else find(name) for name in own}
    scalars |= {name: size for name, size in sizes.items() if name in scalars}
    planned, fields = part.unallocated(scalars), {prefix + k: v for k, v in scalars.items()}
    for name, table in part.tables.items():
        if not table.is_scratch:
            rows = fields[prefix + name] = np.zeros(table.used_shape(planned), table.dtype)
            for source in getattr(part, name), find(name):
                if source is not None:
                    corner = tuple(map(slice, map(min, source.shape, rows.shape)))
                    rows[corner] = source[corner]
    for name, inner in part.linked.items():
        shared = {k: v for k, v in scalars.items() if k in part.sizes}
        fields |= _completed(inner, sizes | shared, given, f"{prefix}{name}.")
    return fields


def migrated(recipe: Recipe, learned: Mapping[str, Any]) -> dict[str, Any]:
    """Return what `records.save` would give for a model of an older format."""
    is_first_format = "tables" in learned
    old, blank = (
        upgraded(learned if is_first_format else records.checked(learned)),
        Capacity(recipe, ()),
    )
    inputs, kinds, parts = old.parts["inputs"], records.kinds(blank.spans), {}
    advice = {span.name: list(span.advice) for span in blank.spans}
    blank.refit(inputs["slots"], inputs["outputs"])
    _follow_advice(old, blank, advice)
    sizes = blank.planned_sizes(inputs["slots"], inputs["outputs"])
    for name, part in blank.parts.items():
        if old.kinds.get(name, name) != kinds.get(name, name) and not is_first_format:
            raise ValueError(f"its {name} is of another kind")
        fields = _completed(part, sizes[name], old.parts.get(name, {}))
        parts[name] = records.record(kinds.get(name, name), _healed(fields))
    names = ("features", "slots", "marks", "classes", "budget", "externals", "spellings")
    today = {name: old.rest[name] for name in names}
    today |= {"format": FORMAT, "parts": parts, "rival": None, "advice": advice, "is_fitted": False}
    return today | {"checksum": records.sealed(today)}
