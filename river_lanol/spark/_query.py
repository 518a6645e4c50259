"""The user's call: check the columns on the driver, and set up the stateful query."""

from collections.abc import Sequence
from typing import Any

import google.protobuf  # noqa: F401  (without it, the query would fail late and obscurely)
from pyspark.sql import DataFrame, types
from river import base

from river_lanol._runtime.checks import last_step, shown
from river_lanol.spark._events import Task
from river_lanol.spark._processor import KeyedModels, Layout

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


def _read_task(model: Any, label: Any) -> tuple[Task, dict[str, Any]]:
    """Return the task, and the types of the columns that hold its answers."""
    if isinstance(last_step(model), base.Regressor):
        _check_type(label, types.NumericType, "numeric for a regressor")
        return Task(), {"prediction": types.DoubleType()}
    if not isinstance(last_step(model), base.Classifier):
        raise TypeError(f"model must be a River regressor or classifier, not {shown(model)}.")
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
    task, added = _read_task(model, fields[layout.label])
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
            KeyedModels(model, task, layout, list(output)),
            types.StructType([types.StructField(*field) for field in output.items()]),
            outputMode="Append",
            timeMode="None",
        )
        .toDF(*frame.columns, *added)
    )
