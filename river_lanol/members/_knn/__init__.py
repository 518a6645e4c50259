"""The KNN member: a scan of the remembered rows, and their vote."""

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.member import Member, Task
from river_lanol._inputs.memory import BLOCK
from river_lanol._runtime.access import opener
from river_lanol._runtime.checks import check_number
from river_lanol._runtime.compiling import stage
from river_lanol._runtime.saving import public
from river_lanol._timing.pace import horizon
from river_lanol.members._knn import vote

_EFFORT = 320.0
_open = opener(vote.Vote)


@stage
def run_neighbours(address: int, step: int, is_heard: int) -> None:
    s = _open(address)
    if step == steps.ADVISE:
        vote.advise(s, is_heard == 1)
    elif step == steps.JUDGE and (vote.is_turn(s, 1) or horizon(s.timing) >= 1.0):
        vote.learn_metric(s)


@public("river_lanol.members")
class KNN(Member):
    """A vote of the nearest among up to 16,384 remembered rows, in a metric learned by gradient.

    A row's age is one of its features, so the search forgets as fast as the stream drifts. The
    nets of a forest use the same metric.

    Parameters
    ----------
    sharpness
        Scales the powers of the distance by which votes fall. More favours the very nearest.
    effort
        Scales how far back a search may go. Sorted history is searched in full.
    """

    code = run_neighbours
    builds_on = (("MLP",),)
    uses_memory = True

    def __init__(self, sharpness: float = 1.0, effort: float = 1.0) -> None:
        check_number("sharpness", sharpness, 0.0, 100.0)
        check_number("effort", effort, 0.0, 1000.0)
        self.sharpness, self.effort = sharpness, effort

    def advice(self, task: Task) -> dict[str, float]:
        return dict.fromkeys(("KNN", "KNN sharp", "KNN broad", "KNN on MLP"), 0.05)

    def new_state(self, task: Task) -> vote.Vote:
        s = vote.Vote(effort=_EFFORT * self.effort)
        s.lane_numbers[0] = range(BLOCK)
        s.powers[0] = 6, 14, 2.5, 9 if task.is_classifier else 5
        s.powers[0] *= self.sharpness
        return s
