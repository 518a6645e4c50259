"""The user's call: check the columns on the driver, and set up the stateful query."""

import datetime as dt
import inspect
from collections.abc import Sequence
from typing import Any

import google.protobuf  # noqa: F401  (without it, the query would fail late and obscurely)
from pyspark.sql import DataFrame, types
from river import base

from river_lanol._runtime.checks import last_step, shown
from river_lanol.spark._events import Task
from river_lanol.spark._processor import KeyedModels, Layout

_MILLISECOND = dt.timedelta(milliseconds=1)
_LABEL_TYPES = {
    types.BooleanType: bool,
    types.IntegralType: int,
    types.FloatType: float,
    types.DoubleType: float,
    types.StringType: str,
}


def _places(frame: DataFrame, role: str, names: str | Sequence[str]) -> list[int]:
    names = [names] if isinstance(names, str) else list(names)
    for name in names:
        if not isinstance(name, str) or frame.columns.count(name) != 1:
            raise ValueError(
                f"{role} names {shown(name)}, which must be exactly one of the frame's columns: "
                f"{', '.join(frame.columns)}."
            )
    return [frame.columns.index(name) for name in names]


def _check_type(field: Any, kinds: Any, wanted: str) -> None:
    if not isinstance(field.dataType, kinds):
        raise TypeError(
            f"The column {field.name!r} is of type {field.dataType.simpleString()}, but must be "
            f"{wanted}. Cast it."
        )


def _read_lifetime_ms(expire_after: Any) -> int | None:
    if expire_after is None:
        return None
    if not isinstance(expire_after, dt.timedelta):
        raise TypeError(f"expire_after must be a timedelta or None, not {shown(expire_after)}.")
    if expire_after < _MILLISECOND:
        raise ValueError(f"expire_after must be a millisecond or more, not {expire_after}.")
    return expire_after // _MILLISECOND


def _check_gives_intervals(regressor: Any) -> None:
    if "with_interval" not in inspect.signature(regressor.predict_one).parameters:
        raise TypeError(
            f"{type(regressor).__name__} gives no intervals. Leave out with_interval, or use a "
            "regressor whose predict_one takes it."
        )


def _read_task(model: Any, label: Any, with_interval: bool) -> tuple[Task, dict[str, Any]]:
    """Return the task, and the types of the columns that hold its answers."""
    if isinstance(last_step(model), base.Regressor):
        _check_type(label, types.NumericType, "numeric for a regressor")
        columns = ["prediction"]
        if with_interval:
            _check_gives_intervals(last_step(model))
            columns += ["lower", "upper"]
        return Task(with_interval=with_interval), dict.fromkeys(columns, types.DoubleType())
    if not isinstance(last_step(model), base.Classifier):
        raise TypeError(f"model must be a River regressor or classifier, not {shown(model)}.")
    if with_interval:
        raise TypeError("with_interval is for regressors. A classifier gives `probabilities`.")
    _check_type(label, tuple(_LABEL_TYPES), "text, boolean, integer or float for a classifier")
    kind = label.dataType
    task = Task(next(python for spark, python in _LABEL_TYPES.items() if isinstance(kind, spark)))
    return task, {"prediction": kind, "probabilities": types.MapType(kind, types.DoubleType())}


def predict_learn(
    frame: DataFrame,
    model: base.Estimator,
    *,
    key: str | Sequence[str],
    order: str,
    features: Sequence[str],
    label: str,
    learn_only: str | None = None,
    with_interval: bool = False,
    expire_after: dt.timedelta | None = None,
) -> DataFrame:
    """Test, then train, one model for each key of a stream.

    The models live in Spark's checkpointed state, so a restarted query goes on exactly where it
    was. The session needs the RocksDB state store.

    Parameters
    ----------
    frame
        A streaming frame.
    model
        Any River regressor, classifier or pipeline. Each key starts from a copy of it, with
        whatever it has learned.
    key
        The column, or columns, that choose the model.
    order
        The column that orders a key's rows within a micro-batch. Across micro-batches, rows are
        taken as they come.
    features
        The columns that the model reads. A null or NaN is a missing feature.
    label
        The target's column. A row where it is null is predicted, and not learned.
    learn_only
        A boolean column. A row where it is true is learned, and not predicted.
    with_interval
        Adds the columns `lower` and `upper`, for a regressor that gives intervals.
    expire_after
        Drops the model of a key that has had no row for this long, by the cluster's clock. Turning
        expiry on or off needs a new checkpoint. With it, an `availableNow` query ends only if
        `spark.sql.streaming.noDataMicroBatches.enabled` is false.

    Returns
    -------
    Every row of `frame` with `prediction`, a classifier's `probabilities`, and `error`. A bad row
    has its cause in `error` and no prediction, and does not stop the query.
    """
    if not isinstance(frame, DataFrame):
        raise TypeError(f"frame must be a Spark DataFrame, not a {type(frame).__name__}.")
    layout = Layout(
        names=frame.columns,
        keys=_places(frame, "key", key),
        order=_places(frame, "order", [order])[0],
        features=_places(frame, "features", features),
        label=_places(frame, "label", [label])[0],
        learn_only=None if learn_only is None else _places(frame, "learn_only", [learn_only])[0],
    )
    fields = frame.schema.fields
    if not layout.keys:
        raise ValueError("key names no column. For one model in all, add a constant column.")
    if layout.label in layout.features:
        raise ValueError(f"The label {label!r} is among the features. Leave it out of them.")
    _check_type(fields[layout.order], types.AtomicType, "a number, a time or text, to order rows")
    if layout.learn_only is not None:
        _check_type(fields[layout.learn_only], types.BooleanType, "boolean for learn_only")
    task, added = _read_task(model, fields[layout.label], with_interval)
    lifetime_ms = _read_lifetime_ms(expire_after)
    added["error"] = types.StringType()
    if taken := [name for name in frame.columns if name.lower() in added]:
        raise ValueError(f"The frame has a column {taken[0]!r}, which the output needs. Rename it.")

    # transformWithState cannot take a name with a dot. A key's alias is part of the checkpoint,
    # so it must not depend on where the column stands.
    keys = {place: f"key{i}" for i, place in enumerate(layout.keys)}
    aliases = [keys.get(place, f"column{place}") for place in range(len(fields))]
    output = dict(zip(aliases, (field.dataType for field in fields))) | added
    return (
        frame.toDF(*aliases)
        .groupBy(*keys.values())
        .transformWithState(
            KeyedModels(model, task, layout, list(output), lifetime_ms),
            types.StructType([types.StructField(*field) for field in output.items()]),
            outputMode="Append",
            timeMode="ProcessingTime" if lifetime_ms else "None",
        )
        .toDF(*frame.columns, *added)
    )
