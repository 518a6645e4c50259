"""The MLP member: a network, its training by replay, and its spare weights."""

from river_lanol._ensemble import board as steps
from river_lanol._ensemble.member import Member, Task
from river_lanol._runtime.access import opener
from river_lanol._runtime.checks import check_integer, check_number
from river_lanol._runtime.compiling import stage
from river_lanol._runtime.saving import public
from river_lanol.members._mlp import network, spare
from river_lanol.members._mlp.replay import Replay, replay

_TARGET_RATE, _LOGIT_RATE = 0.008, 0.016
_MOST_EMBEDDINGS, _MOST_BENT = 256, 32
_open = opener(Replay)


@stage
def run_network(address: int, step: int, unused: int) -> None:
    s = _open(address)
    board, inputs = s.board, s.inputs
    if step == steps.ADVISE:
        network.forward(s, network.AVERAGED)
        for output in range(inputs.n_outputs):
            board.advice[output, s.first] = s.logits[output]
    elif step == steps.REVIEW:
        network.meet_categories(s)
        spare.follow_drift(s)
        replay(s)
    elif step == steps.REFRAME:
        for i in range(inputs.n_changes):
            network.reframe_network(
                s, inputs.changed[i], inputs.change_ratio[i], inputs.change_shift[i]
            )
    elif step == steps.RESET:
        network.begin_network(s)
        s.usual_miss, s.return_evidence, s.spare_regime[0] = 1.0, 0.0, 0.0
        s.first_steps[0] = 0.0
        s.second_steps[0] = 0.0


@public("river_lanol.members")
class MLP(Member):
    """A network of 64 and 32 hidden units on the 63 most relevant features.

    The first 32 of these, if they are numbers, also pass through a learned piecewise linear curve.

    It takes a gradient step on each row and on some stored ones, divided for each unit by the root
    of its mean squared gradient, and answers with a running average of its weights. After an abrupt
    drift it replays no older row, and keeps its earlier weights in case the old law returns.

    Parameters
    ----------
    replays
        How many stored rows it trains on for each new one. It takes more while it is young,
        and in ordered history.
    learning_rate
        Scales its steps.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> import river_lanol as lanol
    >>> model = lanol.NetForestClassifier(members=[lanol.members.MLP()], seed=1)
    >>> evaluate.progressive_val_score(datasets.Bananas(), model, metrics.Accuracy())
    Accuracy: 8...%

    References
    ----------
    Lin, Self-Improving Reactive Agents Based on Reinforcement Learning, Planning and
    Teaching, 1992.
    """

    code = run_network
    uses_errors = uses_memory = is_rehearsed = is_watched = True

    def __init__(self, replays: int = 2, learning_rate: float = 1.0) -> None:
        check_integer("replays", replays, 0, 1000)
        check_number("learning_rate", learning_rate, 0.0, 10.0)
        self.replays, self.learning_rate = replays, learning_rate

    def advice(self, task: Task) -> dict[str, float]:
        return {"MLP": 0.2}

    def new_state(self, task: Task) -> Replay:
        rate = (_LOGIT_RATE if task.is_classifier else _TARGET_RATE) * self.learning_rate
        embeddings = min(task.budget >> 13, _MOST_EMBEDDINGS) if task.budget >> 20 else 8
        bent = min(task.budget >> 17, _MOST_BENT) if task.budget >> 20 else 0
        return Replay(
            bent_columns=bent,
            most_columns=task.most_columns,
            n_first_rows=task.most_columns,
            embeddings=embeddings,
            replays=self.replays,
            learning_rate=rate,
        )
