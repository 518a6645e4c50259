"""A model in a file, without pickle: a zip of `model.json` and one `.npy` for each array."""

import contextlib
import io
import json
import math
import os
import stat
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


def _copy_access(old: os.stat_result, draft: Path) -> None:
    """Keep the old file's mode, and its group and owner as far as this user may set them."""
    if hasattr(os, "chown"):
        with contextlib.suppress(OSError):
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    draft.chmod(stat.S_IMODE(old.st_mode))


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` once it is whole and on the disk."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            with contextlib.suppress(FileNotFoundError):
                _copy_access(path.stat(), draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    if os.name == "posix":  # the new name survives a power cut only once its folder is synced
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def save(model: Saved, path: str | os.PathLike[str]) -> None:
    """Write a model to a file that `load` opens without running any code from it.

    The file is replaced in one step, so a save that fails leaves the earlier file as it was. It
    holds rows that the model has learned, so guard it as you do the data.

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
    try:
        with (
            _replacing(Path(os.path.realpath(path))) as file,
            zipfile.ZipFile(file, "w") as archive,
        ):
            archive.writestr(_CONTENTS, contents)
            for place, array in enumerate(arrays):
                with archive.open(f"{place}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
    except OSError as error:  # which names the draft, or no file
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _read_array(data: bytes) -> Any:
    """Read a `.npy` file. NumPy's own reader would allocate whatever its header asks for."""
    header = io.BytesIO(data)
    np.lib.format.read_magic(header)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(header)
    values = np.frombuffer(data, dtype, offset=header.tell())  # it refuses objects
    if len(values) != math.prod(shape):
        raise ValueError(f"It is damaged: an array of {len(values)} values has the shape {shape}.")
    return values.reshape(shape, order="F" if is_fortran else "C").copy()


def _read(archive: zipfile.ZipFile, n_bytes: int) -> Any:
    # Each byte is read once at most, so that the file's size bounds the time and the memory.
    members = {member.filename: member for member in archive.infolist()}
    if any(member.compress_type != zipfile.ZIP_STORED for member in members.values()):
        raise ValueError("Its members are compressed, so it is not as lanol.save wrote it.")
    if sum(member.compress_size for member in members.values()) > n_bytes:
        raise ValueError("It is damaged: its members overlap.")
    contents = json.loads(archive.read(_CONTENTS))
    if contents["version"] != _VERSION:
        raise ValueError(
            f"It is a file of version {contents['version']!r}, and this river_lanol reads version "
            f"{_VERSION}. Upgrade river_lanol to open it."
        )
    return decode(contents["model"], lambda at: _read_array(archive.read(members.pop(f"{at}.npy"))))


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
                return _read(archive, os.fstat(file.fileno()).st_size)
        except (MemoryError, ImportError):
            raise  # no fault of the file's
        except ValueError as error:
            raise ValueError(f"Cannot load {os.fspath(path)!r}. {error}") from error
        except Exception as error:  # damage can surface as almost any exception
            raise ValueError(
                f"Cannot load {os.fspath(path)!r}. It is damaged, or was not written by "
                f"lanol.save: {error!r}"
            ) from error
