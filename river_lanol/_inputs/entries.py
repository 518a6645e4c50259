"""A whole frame as compressed sparse rows, with the entries that its rows would give as dicts."""

import ast
import itertools
import re
from collections.abc import Hashable
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas
from numpy.typing import NDArray
from river.utils import dataframe

from river_lanol._inputs import frames, zeros
from river_lanol._inputs.frames import Floats
from river_lanol._inputs.series import Column, read_series
from river_lanol._inputs.vocabulary import Vocabulary
from river_lanol._runtime.checks import is_missing

Indices = NDArray[np.int64]

# Outside pandas, River names an n-gram's column by the tuple's text.
_WORD = r"""('[^'\\\n]*'|"[^"\\\n]*")"""
_N_GRAM = re.compile(rf"\({_WORD}(, {_WORD})+\)")


def _feature_name(column: Any, vocabulary: Vocabulary) -> Any:
    is_n_gram = column[:1] == "(" and column not in vocabulary.slots and _N_GRAM.fullmatch(column)
    return ast.literal_eval(column) if is_n_gram else column


class Entries:
    """Row r has the entries from `starts[r]` up to `starts[r + 1]` of `features` and `values`.

    A feature is an index into `names`.
    """

    def __init__(
        self, frame: frames.Frame, vocabulary: Vocabulary, habits: zeros.Habits, learned: Any
    ) -> None:
        self.frame, self.n_rows = frame, len(frame)
        self._vocabulary, self._habits = vocabulary, habits
        self.column_names: list[Any] = frame.columns
        if not frame.implementation.is_pandas_like():
            self.column_names = [_feature_name(name, vocabulary) for name in frame.columns]
        self.sparse: set[Hashable] = set()  # the features whose zeros are left out
        self._spelt: set[Hashable] = set()  # sparse columns whose zeros are values
        self._stored = self._sparse_arrays()
        plain, matrix, columns = self._read_dense(learned)
        self.categories = {column.name for column in columns if column.is_category}
        self.categorical = {column.name for column in columns if column.is_categorical}
        if columns:
            matrix = np.column_stack([matrix, *(column.values for column in columns)])
        self._compress([*plain, *(column.name for column in columns)], matrix)
        # Which entries are gaps for as long as their feature has no slot.
        self.is_placeholder = np.zeros(len(self.values), bool)
        for column in columns:
            if column.placeholders:
                at = np.flatnonzero(self.features == self.index[column.name])
                self.is_placeholder[at] = np.isin(self.values[at], column.placeholders)
        self._check_width()

    def _sparse_arrays(self) -> dict[Hashable, Any]:
        """Return pandas' sparse columns of finite numbers, where what is not stored is absent."""
        if not self.frame.implementation.is_pandas():
            return {}
        native, sparse_type = self.frame.to_native(), get_pandas().SparseDtype
        if not any(isinstance(dtype, sparse_type) for dtype in native.dtypes.tolist()):
            return {}
        gapped, zeroed = {}, {}
        for name, series in native.items():
            array = series.array
            if isinstance(array.dtype, sparse_type) and not self._vocabulary.takes_as_category(
                name
            ):
                kind = array.sp_values.dtype.kind
                if kind in "biu" or (kind == "f" and not np.isinf(array.sp_values).any()):
                    if is_missing(array.fill_value):
                        gapped[name] = array
                    elif array.fill_value == 0:
                        zeroed[name] = array
        past = zeros.Past.of(list(zeroed), self._vocabulary, self._habits)
        is_one_hot = np.array([array.sp_values.itemsize == 1 for array in zeroed.values()], bool)
        self.sparse.update(itertools.compress(zeroed, zeros.absent_in_sparse(past, is_one_hot)))
        self._spelt = zeroed.keys() - self.sparse
        return gapped | {name: array for name, array in zeroed.items() if name in self.sparse}

    def _read_dense(self, learned: Any) -> tuple[list[Hashable], Floats, list[Column]]:
        """Return the names and values of the plain numbers, and the other features."""
        frame, names, vocabulary = self.frame, self.column_names, self._vocabulary
        if self._stored:
            rest = [i for i, name in enumerate(names) if name not in self._stored]
            frame, names = frame[:, rest], [names[i] for i in rest]
        # Narwhals takes long over each column, so the plain numbers come out in one call.
        labels, dtypes = frame.columns, frame.schema.dtypes()
        plain = [
            i
            for i, (name, dtype) in enumerate(zip(names, dtypes))
            if name in self._spelt
            or (frames.is_numeric(dtype) and not vocabulary.takes_as_category(name))
        ]
        matrix = np.zeros((self.n_rows, len(plain)))
        if matrix.size:
            matrix = dataframe.to_numpy(frame if len(plain) == len(names) else frame[:, plain])
        finite = set(itertools.compress(plain, np.ravel(~np.isinf(matrix).any(axis=0)).tolist()))
        columns = [
            column
            for i, name in enumerate(names)
            if i not in finite
            for column in read_series(name, frame.get_column(labels[i]), vocabulary, learned)
        ]
        numeric = [names[i] for i in plain]
        if not frame.implementation.is_pandas_like() and not matrix.all():
            past = zeros.Past.of(numeric, vocabulary, self._habits)
            is_sparse = zeros.absent_in_dense(past, numeric, [dtypes[i] for i in plain], matrix)
            self.sparse.update(itertools.compress(numeric, is_sparse.tolist()))
        self.sparse |= vocabulary.sparse.intersection(names)
        return numeric, matrix, columns

    def _compress(self, dense: list[Hashable], matrix: Floats) -> None:
        self.names = [*dense, *self._stored]
        self.index = {name: i for i, name in enumerate(self.names)}
        features = np.arange(len(dense))
        if self.sparse or self._stored:
            self._gather(features, matrix)
            return
        if (is_present := matrix == matrix).all():
            self.starts: Indices = np.arange(self.n_rows + 1) * len(dense)
            self.features: Indices = np.arange(len(dense))[None].repeat(self.n_rows, 0).ravel()
            self.values: Floats = matrix.ravel()
        else:
            self.starts = np.append(0, is_present.sum(axis=1).cumsum())
            self.features, self.values = is_present.nonzero()[1], matrix[is_present]

    def _gather(self, dense: Indices, matrix: Floats) -> None:
        """Sort the matrix's entries in with those that sparse columns store."""
        keeps_zeros = np.array([name not in self.sparse for name in self.names], bool)
        rows, at = np.nonzero((matrix != 0) | keeps_zeros[dense])
        arrays = self._stored.values()
        stored = np.array([self.index[name] for name in self._stored], np.int64)
        values = np.concatenate([matrix[rows, at], *(array.sp_values for array in arrays)])
        rows = np.concatenate([rows, *(array.sp_index.indices for array in arrays)])
        features = np.append(dense[at], stored.repeat([len(array.sp_values) for array in arrays]))
        kept = np.flatnonzero((values == values) & ((values != 0) | keeps_zeros[features]))
        kept = kept[(rows[kept] * len(self.names) + features[kept]).argsort()]
        self.starts = rows[kept].searchsorted(np.arange(self.n_rows + 1))
        self.features, self.values = features[kept], values[kept]

    def _check_width(self) -> None:
        """Refuse a frame whose widest row, as a dict with its gaps spelt out, would be refused."""
        width = len(self.column_names)
        if width > self._vocabulary.widest and (omitted := self.sparse | self._stored.keys()):
            is_omitted = np.array([name in omitted for name in self.names])
            so_far = np.append(0, is_omitted[self.features].cumsum())
            width += int(np.diff(so_far[self.starts]).max(initial=0)) - len(omitted)
        self._vocabulary.check_width(width)

    def dicts(self) -> list[dict[Hashable, Any]]:
        """Return each row with its values as they came, but for gaps and absent features."""
        rows: list[dict[Hashable, Any]] = [{} for _ in range(self.n_rows)]
        for i, name in enumerate(self.column_names):
            if (array := self._stored.get(name)) is not None:
                cells = zip(array.sp_index.indices.tolist(), array.sp_values.tolist())
            else:
                cells = zip(range(self.n_rows), self.frame[:, i].to_list())
            is_sparse = name in self.sparse
            for row, value in cells:
                if not (is_missing(value) or (is_sparse and value == 0)):
                    rows[row][name] = value
        return rows
