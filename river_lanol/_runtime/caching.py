"""Numba's cache of machine code, made safe against changed sources and damaged files."""

import functools
import linecache
import logging
import zlib
from collections.abc import Callable, Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache

_PACKAGE = "river_lanol"


def _sources(folder: Traversable) -> Iterator[bytes]:
    for item in sorted(folder.iterdir(), key=lambda item: item.name):
        if item.name.endswith((".py", ".pyc")):
            yield item.read_bytes()
        elif item.is_dir() and item.name != "__pycache__":
            yield from _sources(item)


# Sources are read as they are imported. Read later, an upgrade under a running process would file
# the old code under the new fingerprint.
_PACKAGE_CHECKSUM = zlib.crc32(b"".join(_sources(resources.files(_PACKAGE))))
_user_sources: set[str] = set()


def is_ours(function: Callable[..., Any]) -> bool:
    return str(function.__module__).partition(".")[0] == _PACKAGE


def watch(function: Callable[..., Any]) -> None:
    """Count the file of a user's compiled function in the fingerprints of users' functions."""
    if not is_ours(function):
        lines = linecache.getlines(function.__code__.co_filename, function.__globals__)
        _user_sources.add("".join(lines))


def fingerprint(function: Callable[..., Any]) -> int:
    """Sum up what the machine code of `function` depends on.

    Numba watches only the function's own file, and a stale callee would misread the tables.
    """
    user_sources = [] if is_ours(function) else sorted(_user_sources)
    return zlib.crc32(repr((numba.config.BOUNDSCHECK, user_sources)).encode(), _PACKAGE_CHECKSUM)


@functools.cache
def _explain_the_wait() -> None:
    logging.getLogger(_PACKAGE).warning(
        "river_lanol is compiling its models for this machine, which can take a minute. "
        "Later runs reuse the result if Numba's cache folder (NUMBA_CACHE_DIR) is writable."
    )


class Cache:
    """Stands in for a function's cache in Numba. A cache that fails costs only a compilation.

    Numba calls it under its compiler lock, first when the function is about to be compiled.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        watch(function)
        self._function = function

    @functools.cached_property
    def _files(self) -> Any:
        function = self._function
        if function.__module__ == "__main__":  # its globals can differ from run to run
            return NullCache()
        function.__qualname__ += f"_{fingerprint(function):08x}"  # Numba names the files by it
        try:
            return FunctionCache(function)
        except (RuntimeError, ValueError):  # no source file, or no writable folder
            return NullCache()

    @property
    def cache_path(self) -> Any:
        return self._files.cache_path

    def load_overload(self, signature: Any, context: Any) -> Any:
        files, compiled = self._files, None
        try:
            compiled = files.load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            self._write(files.flush)
        if compiled is None:
            _explain_the_wait()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self._write(self._files.save_overload, signature, compiled)

    def _write(self, write: Callable[..., None], *args: Any) -> None:
        try:
            write(*args)
        except OSError:  # a full disk, or a zip's cache folder, which Numba does not try first
            self._files.disable()
