"""The rule of `SelfConfident`: exponential weights over the constants 0 and 1.

Lane 0 of a ball's `means` holds how often each class came, which is the other constant's loss.
"""

import math

from river_lanol._net.means import Means
from river_lanol._runtime.compiling import kernel


@kernel
def advise_self_confident(s: Means, net: int, n_awake: int) -> None:
    for level in range(n_awake):
        loss_of_zero = loss_of_one = 0.0
        if level < s.path_length[net]:
            ball = s.path[net, level]
            loss_of_one, loss_of_zero = s.means[ball, 0, 0], s.means[ball, 1, 0]
        best = min(loss_of_zero, loss_of_one)
        epsilon = min(0.25, math.sqrt(2.0 * math.log(2.0) / best)) if best else 0.25
        share = 1.0 / (1.0 + math.exp((loss_of_zero - loss_of_one) * math.log1p(-epsilon)))
        s.advice[net, level, 0], s.advice[net, level, 1] = 1.0 - share, share


@kernel
def learn_self_confident(s: Means, net: int, y: float, w: float) -> None:
    for level in range(s.path_length[net]):
        ball = s.path[net, level]
        if level >= s.path_kept[net]:
            s.means[ball, 0] = s.means[ball, 1] = 0.0
        s.means[ball, int(y), 0] += w
