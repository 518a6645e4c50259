"""Shrinking the pool of balls, when more features or classes leave room for fewer."""

from typing import Any

import numpy as np


def keep_most_recent(s: Any, n_kept: int, last_visits: Any) -> None:
    """Keep the balls visited last, at the front of every table."""
    n_balls = s.n_balls
    if n_balls <= n_kept:
        return
    # A parent is visited whenever its child is and has the lower id, so it is never lost first.
    ranked = np.lexsort((s.ball_id[:n_balls], -last_visits))
    kept = ranked[:n_kept]
    moved = np.full(n_balls + 1, -1, np.int32)  # the last entry maps -1 to itself
    moved[kept] = np.arange(n_kept)

    def skip_dropped(links: Any) -> Any:
        while (dropped := (links >= 0) & (moved[links] < 0)).any():
            links[dropped] = s.next_sibling[links[dropped]]
        return moved[links]

    first_child, next_sibling = (
        skip_dropped(s.first_child[kept]),
        skip_dropped(s.next_sibling[kept]),
    )
    s.roots[:] = skip_dropped(s.roots.copy())
    for name, field in s.tables.items():
        if field.used == "n_balls":
            getattr(s, name)[:n_kept] = getattr(s, name)[kept]
    s.first_child[:n_kept], s.next_sibling[:n_kept] = first_child, next_sibling
    s.parent[:n_kept] = moved[s.parent[:n_kept]]
    s.n_balls, s.sweep = n_kept, 0
