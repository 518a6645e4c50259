"""The KNN member: the vote of the nearest rows in the store."""

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.member import Member, Task
from river_lanol._net.knn import vote
from river_lanol._runtime.access import opener
from river_lanol._runtime.checks import check_number
from river_lanol._runtime.compiling import stage
from river_lanol._runtime.saving import public
from river_lanol._timing.pace import horizon

_open = opener(vote.Vote)


@stage
def run_neighbours(address: int, step: int, is_heard: int) -> None:
    s = _open(address)
    if step == steps.ADVISE:
        vote.advise(s, is_heard == 1)
    elif step == steps.JUDGE and (vote.is_turn(s, 1) or horizon(s.timing) >= 1.0):
        vote.learn_metric(s)
    elif step == steps.REVIEW or step == steps.REHEARSE:
        vote.note_error(s)


@public("river_lanol.members")
class KNN(Member):
    """The nearest of all stored rows, found through a balanced net, in a metric that it learns.

    The distance is d = Σ weight_j · min(|z_j − z'_j|, 3), plus a weight on a row's age, so the
    search forgets as fast as the stream drifts. The 32 nearest rows vote in proportion to d^−p,
    for four powers p. For a number they also fit a plane, and correct the errors of `MLP`. The
    logarithms of the weights follow the gradient of the first vote's loss.

    Parameters
    ----------
    sharpness
        Scales the powers. More favours the very nearest.
    effort
        Scales how many balls a search follows on each level: from 5 at 1, and never over 32.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.NetForestClassifier(members=[lanol.members.KNN()], seed=1)
    >>> evaluate.progressive_val_score(datasets.Bananas(), model, metrics.Accuracy())
    Accuracy: 89...%

    References
    ----------
    Goldberger, Roweis, Hinton and Salakhutdinov, Neighbourhood Components Analysis, NIPS 2004.
    Ciaccia, Patella and Zezula, M-tree, VLDB 1997.
    """

    code = run_neighbours
    builds_on = (("MLP",),)
    uses_memory = is_rehearsed = True

    def __init__(self, sharpness: float = 1.0, effort: float = 1.0) -> None:
        check_number("sharpness", sharpness, 0.0, 100.0)
        check_number("effort", effort, 0.0, 1000.0)
        self.sharpness, self.effort = sharpness, effort

    def advice(self, task: Task) -> dict[str, float]:
        plane = () if task.is_classifier else ("KNN plane",)
        return dict.fromkeys(("KNN", "KNN sharp", "KNN broad", "KNN on MLP", *plane), 0.05)

    def new_state(self, task: Task) -> vote.Vote:
        s = vote.Vote(effort=self.effort)
        s.powers[0] = (8, 19, 3.3, 12) if task.is_classifier else (4, 10, 2, 4)
        s.powers[0] *= self.sharpness
        return s
