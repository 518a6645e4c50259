"""A saved model on its way to today's format."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

Fields = dict[str, Any]


class Old(NamedTuple):
    parts: dict[str, Fields]  # by name; those of a part's own parts are called "part.field"
    kinds: dict[str, str]  # of the parts
    rest: dict[str, Any]  # features, classes, budget, the names of the advice and so on

    @classmethod
    def of_records(cls, learned: Mapping[str, Any]) -> Self:
        records = learned["parts"].items()
        parts = {name: record["params"] | record["arrays"] for name, record in records}
        return cls(parts, {name: record["kind"] for name, record in records}, dict(learned))

    def of_kind(self, kind: str) -> list[Fields]:
        return [self.parts[name] for name, its_kind in self.kinds.items() if its_kind == kind]


def take(fields: Fields, *names: str) -> Fields:
    """Remove some fields, and return those that were there."""
    return {name: fields.pop(name) for name in names if name in fields}


def rename(fields: Fields, **old_names: str) -> None:
    fields |= {new: fields.pop(old) for new, old in old_names.items() if old in fields}
