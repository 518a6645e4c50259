"""The ids by which a label can name its prediction."""

import hashlib
import numbers
from typing import Any

from river_lanol._inputs import frames
from river_lanol._runtime.checks import is_missing, shown

Id = str | int | None
_PRIME = 2**61 - 1


def id_code(id: Any) -> int:
    """Return a positive number that stands for an id in any process, or 0 for None."""
    if isinstance(id, str):
        digest = hashlib.blake2b(id.encode("utf-8", "surrogatepass"), digest_size=7).digest()
        return int.from_bytes(digest) + 1
    if type(id) is int or (isinstance(id, numbers.Integral) and not isinstance(id, bool)):
        return int(id) * 0x9E3779B97F4A7C15 % _PRIME + 1
    if id is None:
        return 0
    raise TypeError(f"The id is {shown(id)}, but must be text or a whole number. Convert it.")


def named(id: Id) -> dict[str, Any]:
    """Return an id as the keywords of a call, which has none if there is no id."""
    return {} if id is None else {"id": id}


def read_ids(ids: Any, n_rows: int) -> list[Id]:
    """Return a batch's ids, or refuse them."""
    if ids is None:
        return [None] * n_rows
    frames.check_length("ids", ids, n_rows)
    # pandas spells a null as NaN or NA.
    values = [
        id if type(id) is str or not is_missing(id) else None for id in frames.read_values(ids)
    ]
    frames.read_each(id_code, values)
    return values
