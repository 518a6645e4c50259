"""What every estimator that is one net shares."""

from collections.abc import Mapping
from typing import Any

from river_lanol._ensemble import upgrade
from river_lanol._ensemble.estimators import Compiled


class OneNet(Compiled):
    def _from_format_1(self, old: Mapping[str, Any]) -> dict[str, Any]:
        t, recipe = old["tables"], self._recipe(old["budget"])
        (net,) = recipe.members
        hosted = len(net.hosting.horizons)  # type: ignore[attr-defined]
        awake = max((t["depth"] + 1) * hosted, 1)
        sizes = {"hosted": hosted, "awake": awake, "mixer.awake": awake}
        mapped = {
            "member net": sizes | {"standings": t["ledger"][:, :hosted]},
            "inputs": {"all_mass": float(t["all_mass"][0])},
            "member quantiles": {"answer_level": 0.0},
        }
        learned = upgrade.from_format_1(recipe, old, mapped)
        if "experts" in old:
            learned["guests"] = {"net": {k: old[k] for k in ("experts", "expert_bytes")}}
        return learned
