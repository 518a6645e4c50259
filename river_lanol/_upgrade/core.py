"""Timing, the alarm and the metric as parts of their own, and weights in one unit."""

import numpy as np

from river_lanol._upgrade.old import Fields, Old, rename, take

_ALARM = ("change_evidence", "suspect_rows", "evidence_needed", "error_echo", "error_power")
_METRIC = ("n_steps", "log_factors", "weights", "squared_gradients")


def _split_off_parts(old: Old) -> None:
    parts, board = old.parts, old.parts["board"]
    parts["timing"] = take(board, "is_history", "usual_delay") | take(
        parts["driver"], "asked_share"
    )
    parts["alarm"], parts["metric"] = take(board, "regime_rows"), {}
    for network in old.of_kind("MLP")[::-1]:
        current, network["spare_regime"] = np.split(network.pop("regimes"), 2)
        parts["alarm"] |= take(network, *_ALARM, "last_errors") | {"regime": current}
    for vote in old.of_kind("KNN")[::-1]:
        parts["metric"] = take(vote, *_METRIC)


def _split_frames(ledger: Fields) -> None:
    rename(ledger, forecasts="doubts")
    if "frames" in ledger:
        frames = ledger["frames"] = ledger["frames"].copy()
        ledger["times"], frames[:, 0] = frames[:, 0].astype(np.int64), ledger["forecasts"][:, 4]


def _follow_target(old: Old) -> None:
    inputs = old.parts["inputs"]
    inputs["weight_unit"], inputs["usual_weight"] = inputs["usual_weight"] or 1.0, 1.0
    inputs["target_reach"] = 3.0 * float(inputs["peak"][0])
    inputs["negative_share"] = 0.5 * (inputs.get("lowest", 0.0) < 0.0)
    inputs["rated"] = np.full(inputs["n_slots"], min(4.0 * inputs["now"], 8000.0))
    inputs["collapse_evidence"] = np.zeros(inputs["n_slots"], np.float32)


def upgrade(old: Old) -> None:
    _split_off_parts(old)
    _split_frames(old.parts.get("ledger", {}))
    _follow_target(old)
    rename(old.parts["memory"], past_draws="past_lots")
    rename(old.parts.get("sample", {}), row_draws="row_lots")
    rename(old.parts.get("waiting", {}), **{"queue.row_draws": "queue.row_lots"})
    rename(old.rest, externals="guests")
    for network in old.of_kind("MLP"):
        network.setdefault("bent_columns", 0)  # before format 3
