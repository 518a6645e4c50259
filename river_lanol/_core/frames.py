"""Frames and series from pandas, polars or pyarrow, in and out, through narwhals."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from river.utils import dataframe

from river_lanol._core import checks

Frame = nw.DataFrame[Any]
Floats = NDArray[np.float64]
Value = TypeVar("Value")


def read_frame(X: Any) -> Frame:
    """Wrap a user's frame."""
    return dataframe.into_frame(X)


def read_column(column: Any) -> Floats | list[Any]:
    """Return floats, NaN where null, if the column's type is numeric; else its Python values."""
    if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "biuf":
        return column.astype(np.float64)
    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return list(column)
    if series.dtype.is_float() or series.dtype.is_integer() or series.dtype == nw.Boolean:
        return np.asarray(series.cast(nw.Float64).to_numpy(), dtype=np.float64)
    return series.to_list()


def read_values(column: Any) -> list[Any]:
    """Return the Python values of a series, an array or any other sequence."""
    series = nw.from_native(column, series_only=True, pass_through=True)
    return series.to_list() if isinstance(series, nw.Series) else list(column)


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


def _check_length(name: str, values: Any, n_rows: int) -> None:
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {name} has {len(values)}.")


def read_targets(y: Any, n_rows: int) -> Floats:
    """Return a batch's regression targets, or refuse them."""
    _check_length("y", y, n_rows)
    values = read_column(y)
    if isinstance(values, np.ndarray) and np.isfinite(values).all():
        return values
    return np.array(read_each(checks.read_target, list(values)), dtype=np.float64)


def read_labels(y: Any, n_rows: int) -> list[Any]:
    """Return a batch's class labels, or refuse them."""
    _check_length("y", y, n_rows)
    return read_each(checks.read_label, read_values(y))


def read_weights(w: Any, n_rows: int) -> Floats:
    """Return a batch's weights from None, one number or one for each row, or refuse them."""
    if not hasattr(w, "__len__"):
        return np.full(n_rows, 1.0 if w is None else checks.read_weight(w))
    _check_length("w", w, n_rows)
    values = read_column(w)
    if isinstance(values, np.ndarray) and (np.isfinite(values) & (values >= 0)).all():
        return values
    return np.array(read_each(checks.read_weight, list(values)), dtype=np.float64)


def write_numbers(values: Floats, like: Frame) -> Any:
    """Return a series of the same library as `like`, with its index."""
    return dataframe.to_native_series(values, name="", like=like)


def write_labels(labels: list[Any], like: Frame) -> Any:
    """Return a series of labels. Only pandas has a column type for labels of mixed types."""
    if like.implementation.is_pandas_like():
        return nw.get_native_namespace(like).Series(labels, index=nw.maybe_get_index(like))
    return dataframe.to_native_series(labels, name="", like=like)


def write_probabilities(values: Floats, classes: Sequence[Hashable], like: Frame) -> Any:
    """Return a frame with a column for each class, named by text outside pandas."""
    return dataframe.to_native_frame(values, columns=classes, like=like)
