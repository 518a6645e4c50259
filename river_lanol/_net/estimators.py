"""What every estimator that is one net shares."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from river_lanol._ensemble import upgrade
from river_lanol._ensemble.estimators import Compiled
from river_lanol._net.balls import MASS
from river_lanol._net.corrections import ANCHOR, EVIDENCE, HIGH, LOW

_UNBOUNDED = 1e4  # standardised


def _as_corrections(t: Mapping[str, Any]) -> dict[str, Any]:
    """Turn format 1's whole fit in each ball into a plane, and what each adds to its parent's."""
    n, columns = t["n_balls"], t["linear_columns"]
    if not columns:
        return {}
    if not n:
        return {"age": 0}
    fits, parents = t["fits"].reshape(n, columns), t["parent"]
    # The paper's nets have no one root, and a fresh ball there advised the centre.
    root, has_root = t["roots"][0], not t["is_euclidean"]
    plane = fits[root] * has_root
    slopes = fits - np.where(parents[:, None] < 0, plane, fits[parents])
    slots = t["slot_of"][:columns]
    scales = t["inverse"][slots] * (t["is_category"][slots] == 0) * (slots > 0)
    anchors = (t["centres"].reshape(n, -1)[:, :columns] - t["centre"][slots]) * scales
    anchors = anchors.clip(-_UNBOUNDED, _UNBOUNDED)
    slopes[:, 0] += (slopes * anchors).sum(axis=1)
    boxes = np.zeros((n, 4, columns), np.float32)
    boxes[:, ANCHOR], boxes[:, LOW], boxes[:, HIGH] = anchors, -_UNBOUNDED, _UNBOUNDED
    boxes[:, EVIDENCE] = np.sqrt(t["tally"][:, MASS, None])
    noise = max(t["means"][root, 0, 0], 1e-3)
    return {
        "fit_peak": float(t["means"][root, 0, 1]),
        "fit_noise": float(noise),
        "boxes": boxes.reshape(n, 4, -1, 8),
        "slopes": slopes.astype(np.float32).reshape(n, 1, -1, 8),
        "plane.coefficients": plane.reshape(1, 1, -1, 4),
        "plane.coefficient_covariance": t["fit_covariance"][root, None] * (has_root / noise),
    }


class OneNet(Compiled):
    def _from_format_1(self, old: Mapping[str, Any]) -> dict[str, Any]:
        t, recipe = old["tables"], self._recipe(old["budget"])
        (net,) = recipe.members
        hosted = len(net.hosting.horizons)  # type: ignore[attr-defined]
        awake = max((t["depth"] + 1) * hosted, 1)
        sizes = {"hosted": hosted, "awake": awake, "mixer.awake": awake}
        mapped = {
            "member net": sizes | {"standings": t["ledger"][:, :hosted]} | _as_corrections(t),
            "inputs": {"all_mass": float(t["all_mass"][0])},
            "member quantiles": {"answer_level": 0.0},
        }
        learned = upgrade.from_format_1(recipe, old, mapped)
        if "experts" in old:
            guest = {k: old[k] for k in ("experts", "expert_bytes")}
            learned["guests"] = {"net": guest | {"silences": {}}}
        return learned
