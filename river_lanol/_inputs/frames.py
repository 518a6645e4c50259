"""Frames and series from pandas, polars or pyarrow, in and out, through narwhals."""

import datetime
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from typing import Any, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pyarrow
from numpy.typing import NDArray
from river.utils import dataframe

from river_lanol._runtime import checks

Frame = nw.DataFrame[Any]
Floats = NDArray[np.float64]
Value = TypeVar("Value")


def read_frame(X: Any) -> Frame:
    """Wrap a user's frame."""
    if (arrow := get_pyarrow()) and isinstance(X, arrow.RecordBatch):
        X = arrow.Table.from_batches([X])
    try:
        return dataframe.into_frame(X)
    except TypeError:
        raise TypeError(
            f"X must be a pandas, polars or pyarrow frame in memory, not a {type(X).__name__}."
        ) from None


def is_numeric(dtype: Any) -> bool:
    """Say whether a narwhals type converts to float64 as its Python values would."""
    return bool(dtype.is_float() or dtype.is_integer() or dtype == nw.Boolean)


def _flattened(column: Any) -> Any:
    """Return the only column of a frame or a matrix, and anything else as it is."""
    if getattr(column, "shape", ())[1:] != (1,):
        return column
    return np.asarray(column)[:, 0] if isinstance(column, np.ndarray) else read_frame(column)[:, 0]


def read_column(column: Any) -> Floats | list[Any]:
    """Return floats, NaN where null, if the column's type is numeric; else its Python values."""
    column = _flattened(column)
    if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "biuf":
        return column.astype(np.float64)
    series = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and is_numeric(series.dtype):
        return dataframe.to_numpy(series.to_frame())[:, 0]
    return read_values(column)


def microseconds(series: nw.Series[Any]) -> Floats:
    """Return a column of dates or datetimes as whole microseconds since 1970, NaN where null."""
    moments = (series.cast(nw.Datetime) if series.dtype == nw.Date else series).to_numpy()
    return np.where(np.isnat(moments), np.nan, moments.astype("M8[us]").view(np.int64))


def read_values(column: Any) -> list[Any]:
    """Return the Python values of a series, an array or any other sequence."""
    column = _flattened(column)
    series = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return series.to_list()
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column)


def read_each(read: Callable[[Any], Value], values: Sequence[Any]) -> list[Value]:
    """Read every value of a batch. A refusal names its row."""
    done: list[Value] = []
    try:
        done.extend(map(read, values))
    except (TypeError, ValueError) as error:
        raise in_row(error, len(done)) from None
    return done


def in_row(error: Exception, row: int) -> Exception:
    """Return a row's refusal as that of its batch."""
    return type(error)(f"Row {row} of the batch (counting from 0): {error}")


def check_length(name: str, values: Any, n_rows: int) -> None:
    """Refuse anything but one value for each row."""
    # These have a length too, but iterating over them gives names or letters.
    is_deceptive = isinstance(values, str | bytes | Mapping | Set)
    is_column = len(getattr(_flattened(values), "shape", "n")) == 1
    if is_deceptive or not hasattr(values, "__len__") or not is_column:
        raise TypeError(
            f"{name} must be a series, list or single column with a value for each row, not a "
            f"{type(values).__name__}."
        )
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {name} has {len(values)}.")


def read_targets(y: Any, n_rows: int) -> Floats:
    """Return a batch's regression targets, or refuse them."""
    check_length("y", y, n_rows)
    values = read_column(y)
    if isinstance(values, np.ndarray) and np.isfinite(values).all():
        return values
    return np.array(read_each(checks.read_target, list(values)), dtype=np.float64)


def read_labels(y: Any, n_rows: int) -> list[Any]:
    """Return a batch's class labels, or refuse them."""
    check_length("y", y, n_rows)
    return read_each(checks.read_label, read_values(y))


def read_weights(w: Any, n_rows: int) -> Floats:
    """Return a batch's weights from None, one number or one for each row, or refuse them."""
    if not hasattr(w, "__len__"):
        return np.full(n_rows, 1.0 if w is None else checks.read_weight(w))
    check_length("w", w, n_rows)
    values = read_column(w)
    if isinstance(values, np.ndarray) and (np.isfinite(values) & (values >= 0)).all():
        return values
    return np.array(read_each(checks.read_weight, list(values)), dtype=np.float64)


def write_numbers(values: Floats, like: Frame) -> Any:
    """Return a series of the same library as `like`, with its index."""
    return dataframe.to_native_series(values, name="", like=like)


def _as_text(labels: Iterable[Hashable]) -> dict[Hashable, str]:
    """Name each label by its text, or by its repr if two such as 1 and "1" would be confused."""
    names = {label: str(label) for label in labels}
    return names if len(set(names.values())) == len(names) else {k: repr(k) for k in names}


def write_labels(labels: list[Any], like: Frame) -> Any:
    """Return a series of labels. Outside pandas, those that share no column type become text."""
    distinct = dict.fromkeys(labels)
    plain = {k: k.item() if isinstance(k, np.number | np.bool_ | np.str_) else k for k in distinct}
    kinds = {type(label) for label in plain.values()}
    if like.implementation.is_pandas_like():
        dtype = None if len(kinds) == 1 else object
        return nw.get_native_namespace(like).Series(labels, nw.maybe_get_index(like), dtype)
    kinds.discard(type(None))
    if len(kinds) > 1 or not kinds <= {bool, int, float, str, bytes, datetime.date}:
        plain |= _as_text(label for label in plain if label is not None)
    return dataframe.to_native_series([plain[label] for label in labels], name="", like=like)


def write_probabilities(values: Floats, classes: Sequence[Hashable], like: Frame) -> Any:
    """Return a frame with a column for each class, named by text outside pandas."""
    if like.implementation.is_pandas_like():
        return dataframe.to_native_frame(values, columns=classes, like=like)
    return dataframe.to_native_frame(dict(zip(_as_text(classes).values(), values.T)), like=like)
