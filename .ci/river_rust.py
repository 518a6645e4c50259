"""Stands in for River's Rust module, which has no free-threaded wheel. River then imports, and
river_lanol's own models run, since they call none of it."""

import sys


def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return sys.modules.get(f"{__name__}.{name}") or type(name, (), {})


for part in ("drift", "feature_hashing", "stats", "tree", "vectordict"):
    sys.modules[f"{__name__}.{part}"] = sys.modules[__name__]
