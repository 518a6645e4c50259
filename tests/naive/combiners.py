"""The combiners' exact rules, straight from their definitions, with no care for speed or range."""

import math
from collections import defaultdict

import numpy as np

LOSSES = {  # each as a function of (forecast, y), and its derivative
    "default": (lambda p, y: (p - y) ** 2 / 2, lambda p, y: p - y),
    "squared": (lambda p, y: (p - y) ** 2, lambda p, y: 2 * (p - y)),
    "absolute": (lambda p, y: abs(p - y), lambda p, y: 1 if p > y else -1),
    "quantile": (lambda p, y: max(0.8 * (y - p), 0.2 * (p - y)), lambda p, y: (p > y) - 0.8),
    "log": (lambda p, y: -math.log(p if y else 1 - p), lambda p, y: -1 / p if y else 1 / (1 - p)),
}


class Rule:
    def __init__(self, rate=1.0, loss="default", gradient=False, priors=None):
        self.rate, self.gradient = rate, gradient
        self.loss, self.slope = LOSSES[loss]
        self.priors = defaultdict(lambda: 1.0, priors or {})
        self.history = []  # each round's losses, their weighted mean, and the experts met by then
        self.met = set()

    def regrets(self, name):
        return [mean - losses[name] for losses, mean, _ in self.history if name in losses]

    def shares(self, awake):
        weights = {name: self.weight(name, len(self.met | set(awake))) for name in awake}
        if not any(weights.values()):
            weights = {name: self.priors[name] for name in awake}
        return {name: weight / sum(weights.values()) for name, weight in weights.items()}

    def predict(self, x):
        return sum(share * x[name] for name, share in self.shares(x).items())

    def learn(self, x, y):
        slope = self.slope(self.predict(x), y)
        self.learn_losses(
            {k: slope * p if self.gradient else self.loss(p, y) for k, p in x.items()}
        )

    def learn_losses(self, losses):
        losses = {name: self.rate * loss for name, loss in losses.items()}
        mean = sum(share * losses[name] for name, share in self.shares(losses).items())
        self.met |= set(losses)
        self.history.append((losses, mean, len(self.met)))


class Hedge(Rule):
    share = 0.0

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.weights = {}

    def weight(self, name, n):
        return self.weights.get(name, self.priors[name])

    def learn_losses(self, losses):
        super().learn_losses(losses)
        before = sum(self.weight(k, 0) for k in losses)
        hit = {k: self.weight(k, 0) * math.exp(-self.rate * loss) for k, loss in losses.items()}
        for k in losses:
            earned = hit[k] / sum(hit.values())
            given = self.priors[k] / sum(self.priors[j] for j in losses)
            self.weights[k] = before * ((1 - self.share) * earned + self.share * given)


class FixedShare(Hedge):
    share = 0.003


class AdaNormalHedge(Rule):
    def weight(self, name, n):
        r, c = sum(self.regrets(name)), sum(map(abs, self.regrets(name)))
        high, low = (math.exp(max(r + step, 0) ** 2 / (3 * (c + 1))) for step in (1, -1))
        return self.priors[name] * (high - low) / 2


class FTRLHedge(Rule):
    def weight(self, name, n):
        eta = math.sqrt(math.log(max(n, 2)) / (len(self.history) + 1))
        total = sum(losses.get(name, mean) for losses, mean, _ in self.history)
        return self.priors[name] * math.exp(-eta * total)


class OMDHedge(Rule):
    def weight(self, name, n):
        total = sum(
            math.sqrt(math.log(max(met, 2)) / t) * losses.get(name, mean)
            for t, (losses, mean, met) in enumerate(self.history, start=1)
        )
        return self.priors[name] * math.exp(-total)


class MLPoly(Rule):
    def weight(self, name, n):
        regrets = self.regrets(name)
        return self.priors[name] * max(sum(regrets), 0) / (1 + sum(r * r for r in regrets))


class BOA(Rule):
    def weight(self, name, n):
        squares = total = 0.0
        eta = 1.0
        for r in self.regrets(name):
            squares += r * r
            eta = (1 + 2.2 * squares) ** -0.5
            total += r - eta * r * r
        return self.priors[name] * eta * math.exp(eta * total)


def ridge_weights(X, y, w, l2, start):
    """Solve for the weights from scratch."""
    return np.linalg.solve(X.T * w @ X + l2 * np.eye(len(start)), X.T * w @ y + l2 * start)
