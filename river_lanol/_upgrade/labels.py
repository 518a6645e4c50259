"""Combiners, the ensembles over them, and the stacker's names."""

import math
from typing import Any

from river_lanol._upgrade.old import Fields, Old

_RENAMED = {
    "soloists": "leaders",
    "finalist_priors": "candidate_priors",
    "finalist_trust": "candidate_trust",
    "ledger": "standings",
}


def _renamed(fields: Fields) -> Fields:
    names = (name.rpartition(".") for name in fields)
    return {a + dot + _RENAMED.get(b, b): fields[a + dot + b] for a, dot, b in names}


def upgrade(old: Old) -> None:
    old.parts["member stacker"] = _renamed(old.parts.get("member stacker", {}))


def combiner(learned: Fields, untrained: Fields) -> Fields:
    """`untrained` holds the tables of a new combiner with as many experts."""
    tables = _renamed(learned["tables"])
    return learned | {
        "tables": {k: tables.get(k, new) for k, new in untrained.items()},
        "given": {},
    }


def ensemble(learned: Fields) -> Fields:
    """Pending notes are left behind: they were found by another hash."""
    if "notebook" in learned:
        return learned
    history: Any = learned.get("history", {"sample": [], "n_rows": 0})
    sample = [(x, y, 1.0, keywords) for x, y, keywords in history["sample"]]
    # Format 1 did not record the targets' signs, so any may have been negative.
    today = {"errors": [], "lowest": -math.inf} | learned
    return today | {"notebook": None, "sample": sample, "n_history": history["n_rows"]}


def forecaster(learned: Fields) -> Fields:
    if "said" in learned:
        return learned
    said = {at: [(advice, None) for advice in steps] for at, steps in learned["issued"].items()}
    return learned | {"said": said, "failed": []}
