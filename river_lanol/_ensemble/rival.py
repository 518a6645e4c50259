"""A model's rival: the same recipe and features, a little room, and nothing learned at first."""

import dataclasses
from typing import Any

from river_lanol._ensemble.capacity import RIVAL_PORTION, Capacity
from river_lanol._inputs.calendar import FIXED_FRAMES

_SLOT_KINDS = ("is_category", "name_code", "role", "next_part")


class Rival(Capacity):
    def __init__(self, model: Capacity, parts: dict[str, Any] | None = None) -> None:
        """Saved `parts` are taken as they are."""
        seed = model.board.random_state + model.inputs.now
        super().__init__(dataclasses.replace(model.recipe, seed=seed), (), parts)
        self.model, self.portion = model, RIVAL_PORTION
        self.vocabulary, self.labels, self.classes = model.vocabulary, model.labels, model.classes
        if parts is None:
            self.refit(model.inputs.slots, model.inputs.outputs)
            self.meet_features()
            for habit in "held_zero", "was_absent":
                getattr(self.inputs, habit)[:] = getattr(model.inputs, habit)

    def refitted(self) -> None:
        self.model.rewire()

    def meet_features(self) -> None:
        """Take over the slots, free columns and classes that the model has given out."""
        own, model = self.inputs, self.model.inputs
        n = own.n_slots = model.n_slots
        for name in _SLOT_KINDS:
            getattr(own, name)[:n] = getattr(model, name)[:n]
        for role, (centre, spread) in FIXED_FRAMES.items():
            slots = (own.role[:n] == role).nonzero()
            own.centre[slots], own.spread[slots], own.inverse[slots] = centre, spread, 1 / spread
        for column in range(own.n_columns, model.n_columns):
            own.slot_of[column] = slot = model.slot_of[column]
            own.column_of[slot] = column
        own.n_columns, own.n_outputs = model.n_columns, model.n_outputs
        self.parts["store"].widen()

    def succeed(self) -> None:
        """Take the model's place, and its room."""
        model, former = self.model, self.model.parts["contest"]
        contest = self.parts["contest"]
        contest.promoted_at = former.rows_before + model.inputs.now
        contest.rows_before = max(contest.promoted_at - self.inputs.now, 0)
        model.rival, model.parts, model.bytes_beside = None, self.parts, self.bytes_beside
        model.inputs, model.board, model.externals = self.inputs, self.board, self.externals
        for external in self.externals.values():
            external.engine = model
        model.refit(self.inputs.slots, self.inputs.outputs)
