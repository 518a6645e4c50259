"""A model's tables: made from a recipe, wired together and sized to a budget."""

import itertools
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from river_lanol._ensemble.alarm import Alarm
from river_lanol._ensemble.board import FIRST_ADVICE, NO_BASE, Board, MemberState
from river_lanol._ensemble.contest import Contest
from river_lanol._ensemble.driver import run_driver
from river_lanol._ensemble.driver.state import Driver
from river_lanol._ensemble.member import Member, Task
from river_lanol._ensemble.metric import Metric
from river_lanol._ensemble.notes import Notes
from river_lanol._inputs.columns import Inputs
from river_lanol._inputs.scales import WINDOW
from river_lanol._math.scalars import RANDOM_MODULUS
from river_lanol._runtime.tables import Tables
from river_lanol._store import Store
from river_lanol._timing.copies import Copies
from river_lanol._timing.holdout import Holdout
from river_lanol._timing.order import Order
from river_lanol._timing.pace import Timing
from river_lanol._timing.waiting import Waiting

_MOST_SHARED = 0.6  # of the room; the rest is for rows and balls
_AMPLE_ROOM = 2**24  # bytes
_FIRST_PEAK = 2.0  # standardised
_PROBE = 600  # the elastic size at which a unit's bytes are measured


@dataclass(frozen=True)
class Recipe:
    """All that sets one kind of learner apart from another."""

    task: Task
    members: Sequence[Member]
    finishers: Sequence[Member]  # any stacker, then any quantiles
    most_columns: int | None  # None gives every feature a column, in the paper's space
    keeps_notes: bool = True
    weights_are_absolute: bool = False
    target_range: tuple[float, float] | None = None
    is_binary: bool = False
    seed: int | None = 0

    @property
    def has_rivals(self) -> bool:
        """The paper's learners have none, nor does a net that gives no answers."""
        return self.most_columns is not None and not self.target_range and bool(self.finishers)


class Span(NamedTuple):
    """Where a member's columns are on the board."""

    name: str
    member: Member
    advice: dict[str, float]
    first: int
    first_note: int
    bases: list[int]


def _unique(names: list[str]) -> list[str]:
    return [f"{k} {names[:i].count(k) + 1}" if k in names[:i] else k for i, k in enumerate(names)]


def lay_out_members(recipe: Recipe) -> tuple[list[Span], int]:
    """Return the spans of the members and finishers, and the board's width."""
    stages, task = [*recipe.members, *recipe.finishers], recipe.task
    advice = [member.advice(task) for member in stages]
    firsts = list(itertools.accumulate(map(len, advice), initial=FIRST_ADVICE))
    # Advice is written four columns at a time, so the last may spill. Notes go in reverse, since
    # the stacker writes its own last.
    widths = [member.note_width(task) for member in reversed(stages)]
    notes = list(itertools.accumulate(widths, initial=-(-firsts[-1] // 4) * 4))
    spans, columns = [], dict[str, int]()
    for i, name in enumerate(_unique([member.name for member in stages])):
        wanted = stages[i].builds_on
        bases = [next((columns[k] for k in names if k in columns), NO_BASE) for names in wanted]
        spans.append(Span(name, stages[i], advice[i], firsts[i], notes[-2 - i], bases))
        columns |= {piece: at for at, piece in enumerate(advice[i], firsts[i])}
    return spans, -(-notes[-1] // 4) * 4


def new_parts(recipe: Recipe, spans: list[Span], width: int) -> dict[str, Tables]:
    """Return every part by name, not yet sized."""
    members, task, rng = recipe.members, recipe.task, random.Random(recipe.seed)
    board, holdout = (
        kind(width=width, error_peak=_FIRST_PEAK, random_state=rng.randrange(1, RANDOM_MODULUS))
        for kind in (Board, Holdout)
    )
    driver = Driver(
        stages=len(spans),
        n_members=len(members),
        keeps_notes=recipe.keeps_notes,
        can_test=not all(member.runs_in_python for member in members),
        has_rivals=recipe.has_rivals,
        target_is_bounded=recipe.target_range is not None,
        weights_are_absolute=recipe.weights_are_absolute,
    )
    inputs = Inputs(
        n_slots=1,
        n_columns=1,
        is_classifier=task.is_classifier,
        is_euclidean=recipe.most_columns is None,
        window=WINDOW,
        usual_weight=1.0,
        holds_target=recipe.has_rivals,
        lowest=float("inf"),
        highest=-float("inf"),
    )
    shared: dict[str, Tables] = {
        "driver": driver,
        "board": board,
        "inputs": inputs,
        "timing": Timing(),
        "order": Order(),
        "holdout": holdout,
        "ledger": Notes(width=width),
        "copies": Copies(),
        "waiting": Waiting(),
        "store": Store(dims=1, is_searched=any(member.uses_memory for member in members)),
        "metric": Metric(),
        "alarm": Alarm(),
        "contest": Contest(),
    }
    states = {f"member {span.name}": span.member.new_state(task) for span in spans}
    return shared | states


def join(parts: Mapping[str, Tables]) -> None:
    """Point each link at the part of its name."""
    for part in (each for whole in parts.values() for each in whole.with_parts()):
        for name in part.link_fields.keys() - part.part_names:
            setattr(part, name, parts[name])


def wire(parts: Mapping[str, Any], spans: list[Span]) -> int:
    """Tell the driver and each member where things are, compiling what is needed.

    Return the driver's address.
    """
    driver = parts["driver"]
    codes, states = driver.codes, driver.states
    completions = {span.bases[0]: span.first for span in spans if span.member.completes_base}
    for i, span in enumerate(spans):
        state: MemberState = parts[f"member {span.name}"]
        state.first, state.n_advice, state.first_note = (
            span.first,
            len(span.advice),
            span.first_note,
        )
        state.completion = completions.get(span.first, span.first)
        state.is_rehearsed, state.is_external = span.member.is_rehearsed, span.member.runs_in_python
        state.bases[: len(span.bases)] = span.bases
        span.member.wire(state)
        codes[i], states[i] = type(span.member).code(), state.address
        if span.member.follows_series:
            driver.follower = i + 1
        if span.member.uses_errors:
            driver.errors_end = span.first + len(span.advice)
    parts["store"].wire()
    driver.has_externals = any(span.member.runs_in_python for span in spans)
    advisers = [span for span in spans if span.advice and span.member.uses_errors]
    watched = [span for span in advisers if span.member.is_watched] or advisers[-1:]
    parts["alarm"].watched = watched[0].first if watched else 0
    driver.code, driver.advised_key = run_driver(), 0
    return int(driver.address)


def share_out(
    parts: Mapping[str, Tables],
    sizes: Mapping[str, dict[str, int]],
    budget: int,
    bytes_beside: Mapping[str, int],
    portion: float,
) -> dict[str, int]:
    """Return the elastic size of each part in `bytes_beside`, so that all parts fit `budget`.

    That mapping gives what each unit of the size takes outside the part's tables. They take
    `portion` of the room that the fixed tables leave.
    """
    rules = {name: rule for name in bytes_beside if (rule := parts[name].elastic)}
    empty = {
        name: part.nbytes(sizes[name] | ({rules[name].size: 0} if name in rules else {}))
        for name, part in parts.items()
    }
    units = {
        name: (parts[name].nbytes(sizes[name] | {rule.size: _PROBE}) - empty[name]) / _PROBE
        + bytes_beside[name]
        for name, rule in rules.items()
    }
    room, budget = int((budget - sum(empty.values())) * portion), int(budget * portion)
    spare = room - sum(rule.least * units[name] for name, rule in rules.items())
    shared = sum(rule.share or 0.0 for rule in rules.values())
    takers = sorted(rules, key=lambda name: (rules[name].share is None, -rules[name].sure_share))
    rooms = {}
    for i, name in enumerate(takers):
        rule, part, unit = rules[name], parts[name], units[name]
        share = rule.share and rule.share * min(_MOST_SHARED / shared, 1.0)
        if share and rule.yields:
            share *= min(max(room, 1) / _AMPLE_ROOM, 1.0) ** 0.5
        n = rule.least + int(spare / (1 if share else len(takers) - i) / unit)
        n = min(n, int(max(room * share, budget * rule.sure_share) / unit)) if share else n
        if share and room > _AMPLE_ROOM:  # a round number, which need not change at each refit
            n &= -1 << max(n.bit_length() - 3, 0)
        n = min(n, rule.most if rule.grows else getattr(part, rule.size) or rule.most)
        if rule.is_power_of_two:
            # Halving a hash table loses terms, so one in use may stay somewhat above its share.
            filled = max(getattr(each, f"n_{rule.size}", 0) for each in part.with_parts())
            affordable = max(spare, budget * rule.sure_share) / unit
            stays = n < filled <= min(2 * n, rule.least + affordable)
            n = filled if stays else 1 << max(n, 1).bit_length() - 1
        n = rooms[name] = max(n, rule.least)
        spare -= (n - rule.least) * unit
    return rooms
