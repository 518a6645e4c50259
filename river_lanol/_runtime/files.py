"""A model in a file, without pickle: a zip of `model.json` and one `.npy` for each array."""

import contextlib
import io
import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from river_lanol._runtime.encoding import decode, encode
from river_lanol._runtime.saving import Saved

_VERSION = 1  # of the container; each estimator's state has its own
_CONTENTS = "model.json"


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` once it is whole and on the disk."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # the new name survives a power cut only once its folder is synced
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def save(model: Saved, path: str | os.PathLike[str]) -> None:
    """Write a model to a file that `load` opens without running any code from it.

    The file is replaced in one step, so a save that fails leaves the earlier file as it was.

    Parameters
    ----------
    model
        Any estimator of this package.
    path
        The file to write.

    Raises
    ------
    TypeError
        If the model holds a foreign object, such as a River model, your own subclass or an enum
        as a label. Use pickle for such a model.

    Examples
    --------
    >>> import tempfile
    >>> import river_lanol as lanol
    >>> model = lanol.experts.Mean()
    >>> model.learn_one({}, 7.0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     lanol.save(model, f"{folder}/model.lanol")
    ...     lanol.load(f"{folder}/model.lanol").predict_one({})
    7.0
    """
    encoded, arrays = encode(model)
    if not isinstance(model, Saved):
        raise TypeError(f"model must be an estimator of river_lanol, not a {type(model).__name__}.")
    contents = json.dumps({"version": _VERSION, "model": encoded})
    with _replacing(Path(path).resolve()) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_CONTENTS, contents)
        for place, array in enumerate(arrays):
            with archive.open(f"{place}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _read(archive: zipfile.ZipFile) -> Any:
    def array(place: int) -> Any:
        # Reading a member to its end checks its CRC, before NumPy trusts its header.
        return np.load(io.BytesIO(archive.read(f"{place}.npy")), allow_pickle=False)

    contents = json.loads(archive.read(_CONTENTS))
    if contents["version"] != _VERSION:
        raise ValueError(
            f"It is a file of version {contents['version']!r}, and this river_lanol reads version "
            f"{_VERSION}. Upgrade river_lanol to open it."
        )
    return decode(contents["model"], array)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` wrote. It goes on exactly as the saved one would have.

    Raises
    ------
    ValueError
        If the file is damaged, comes from a newer version, or was not written by `save`.
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive)
        except (MemoryError, ImportError):
            raise  # no fault of the file's
        except ValueError as error:
            raise ValueError(f"Cannot load {os.fspath(path)!r}. {error}") from error
        except Exception as error:  # damage can surface as almost any exception
            raise ValueError(
                f"Cannot load {os.fspath(path)!r}. It is damaged, or was not written by "
                f"lanol.save: {error!r}"
            ) from error
