"""One row's way through a forest."""

from river_lanol._forest import (
    drift,
    emphasis,
    linear,
    memory,
    neighbours,
    nets,
    perceptron,
    planting,
    pool,
    recency,
    replay,
    sums,
)
from river_lanol._forest.members import (
    FINALISTS,
    SINGLES,
    SUMS,
    credible_target,
    measure_errors,
)
from river_lanol._inputs.columns import is_due_rating, observe_row, rate_columns, read_columns
from river_lanol._inputs.rows import INTERVAL, LEARN, PREDICT, open_rows
from river_lanol._inputs.scales import TARGET, believed, relative_weight, standardised
from river_lanol._learner import intervals
from river_lanol._net.balls import clear_nets, route
from river_lanol._net.growth import grow, plan_growth
from river_lanol._runtime.access import opener
from river_lanol._runtime.compiling import entry


class Forest(
    planting.Planting,
    nets.MixedNets,
    sums.Sums,
    intervals.Intervals,
    neighbours.Neighbours,
    replay.Replay,
    linear.Lines,
    recency.Recency,
):
    """Everything that a forest has learned."""


open_forest = opener(Forest)


@entry
def run_forest(address: int, rows_address: int, n_rows: int, mode: int) -> None:
    s, rows = open_forest(address), open_rows(rows_address)
    for row in range(n_rows):
        # Ask the members, and pool their answers.
        if mode & PREDICT:
            read_columns(s, rows, row)
            for net in range(s.nets):
                route(s, net)
            nets.advise_nets(s)
            linear.advise_lines(s)
            perceptron.advise_perceptron(s)
            sums.advise_sums(s, rows, row)
            neighbours.advise_neighbours(s)
            recency.advise_recency(s)
            pool.advise_pool(s, rows, row)
        learns, hint = mode & LEARN and rows.weights[row] > 0.0, 0.0
        if not s.is_classifier and (learns or mode & INTERVAL):
            hint = pool.disagreement(s)
            intervals.write_interval(s, rows, row, hint)
        if not learns:
            continue

        # Learn from the errors, and grow the nets. The first row only sets the scales.
        w, y, is_first = relative_weight(s, rows.weights[row]), rows.targets[row], s.now == 0
        target = y
        if not s.is_classifier:
            y = believed(s, TARGET, y)
            target = standardised(s, TARGET, y)
        if not is_first:
            credible = target if s.is_classifier else credible_target(s, target, s.pooled[0])
            for group in (SINGLES, SUMS, FINALISTS):
                measure_errors(s, group, credible)
            pool.learn_pool(s, target, w)
            linear.learn_lines(s, w)
            sums.learn_sums(s, w)
            recency.learn_recency(s, target, w)
            neighbours.learn_neighbours(s, target, w)
            for net in range(s.nets):
                if net < s.n_mixed:
                    nets.reweigh_path(s, net, y, w)
                plan_growth(s, net, y)
            for net in range(s.nets):
                grow(s, net, y, w)
                sums.open_terms(s, net)
                if net < s.n_mixed:
                    nets.teach_path(s, net, y, w)
            if not s.is_classifier:
                intervals.learn_interval(s, rows, row, y, hint, w, mode)

        # Update the scales, and carry what is learned over to any new frame.
        starts_anew = observe_row(s, rows, row, y, w) or is_first
        if starts_anew:
            s.n_remembered = s.next_place = 0
            clear_nets(s)
            linear.begin_lines(s)
            sums.begin_sums(s)
            perceptron.begin_perceptron(s)
            drift.begin_drift(s)
            recency.begin_recency(s)
            pool.begin_pool(s)
            intervals.begin_intervals(s)
        elif s.n_changes[0]:
            linear.reframe_lines(s)
            for i in range(s.n_changes[0]):
                column, ratio, shift = s.changed[i], s.change_ratio[i], s.change_shift[i]
                memory.reframe_memory(s, column, ratio, shift)
                perceptron.reframe_perceptron(s, column, ratio, shift)
                if column == 0:
                    sums.rescale_sums(s, ratio)
                    recency.reframe_recency(s, ratio, shift)
        if s.n_changes[0] or starts_anew:
            read_columns(s, rows, row)
            target = y if s.is_classifier else standardised(s, TARGET, y)
        if is_due_rating(s):
            rate_columns(s)
            emphasis.set_emphasis(s)
            planting.tend_nets(s)

        memory.remember(s, target, w)
        shock = drift.watch_drift(s, int(y) if s.is_classifier else 0)
        if shock > 0.0:
            emphasis.doubt_emphasis(s, shock)
        replay.replay(s)
