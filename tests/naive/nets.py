"""Nets, experts and the paper's three learners, straight from their definitions."""

import math
from collections import defaultdict
from dataclasses import dataclass, field


@dataclass(eq=False)
class Ball:
    centre: dict
    children: list = field(default_factory=list)
    targets: list = field(default_factory=list)
    weight: float = 1.0
    regrets: list = field(default_factory=list)


def distance(a, b):
    return math.sqrt(sum((a.get(name, 0) - b.get(name, 0)) ** 2 for name in sorted({*a, *b})))


class Net:
    def __init__(self, radius, depth):
        self.radius, self.depth = radius, depth
        self.top, self.balls, self.t = Ball({}), [], 1

    def path(self, x):
        """Return the awake balls. New ones are not stored."""
        path = [self.top]
        for k in range(self.depth):
            ball = min(path[-1].children, key=lambda b: distance(b.centre, x), default=None)
            is_near = ball and distance(ball.centre, x) <= self.radius(k, self.t)
            path.append(ball if is_near else Ball(x))
        return path[1:]

    def store(self, path, y):
        for parent, ball in zip([self.top, *path], path):
            if not ball.targets:
                parent.children.append(ball)
                self.balls.append(ball)
            ball.targets.append(y)
        self.t += 1


def mean(targets):
    return sum(targets) / len(targets) if targets else 0.5


class HedgeOverMeans(Net):
    def predict(self, x):
        path = self.path(x)
        return sum(b.weight * mean(b.targets) for b in path) / sum(b.weight for b in path)

    def learn(self, x, y):
        path = self.path(x)
        hit = [b.weight * math.exp(-0.5 * 0.5 * (mean(b.targets) - y) ** 2) for b in path]
        rescale = sum(b.weight for b in path) / sum(hit)
        for ball, weight in zip(path, hit):
            ball.weight = weight * rescale
        self.store(path, y)


def self_confident(targets):
    losses = [sum(targets), len(targets) - sum(targets)]
    best = min(losses)
    epsilon = min(0.25, math.sqrt(2 * math.log(2) / best)) if best else 0.25
    weights = [(1 - epsilon) ** (loss - best) for loss in losses]
    return weights[1] / sum(weights)


def psi(regrets):
    r, c = sum(regrets), sum(map(abs, regrets))
    high, low = (math.exp(max(r + step, 0) ** 2 / (3 * (c + 1))) for step in (1, -1))
    return (high - low) / 2


class AdaNormalOverSelfConfident(Net):
    def mix(self, path, values):
        weights = [psi(ball.regrets) for ball in path]
        weights = weights if any(weights) else [1] * len(path)
        return sum(w * value for w, value in zip(weights, values)) / sum(weights)

    def predict(self, x):
        path = self.path(x)
        return self.mix(path, [self_confident(ball.targets) for ball in path])

    def learn(self, x, y):
        path = self.path(x)
        losses = [abs(self_confident(ball.targets) - y) for ball in path]
        mean_loss = self.mix(path, losses)
        for ball, loss in zip(path, losses):
            ball.regrets.append(mean_loss - loss)
        self.store(path, y)


def local_lipschitz(constants, dim):
    return HedgeOverMeans(lambda k, t: (constants[k] * t) ** (-1 / (1 + dim)), len(constants))


def local_dimension(dims, lipschitz):
    return HedgeOverMeans(lambda k, t: (lipschitz * t) ** (-1 / (1 + dims[k])), len(dims))


def local_loss(exponents, lipschitz, dim):
    return AdaNormalOverSelfConfident(
        lambda k, t: (lipschitz * t ** exponents[k]) ** (-1 / (2 + dim)), len(exponents)
    )


def prunings(balls):
    """Return every set of balls that meets each path through these siblings once."""
    if not balls:
        return [[]]
    first, *rest = balls
    own = [[first], *(prunings(first.children) if first.children else [])]
    return [mine + others for mine in own for others in prunings(rest)]


def loss_of_mean(ball):
    """Return the loss of a ball's expert over the rounds in which it was awake."""
    return sum((mean(ball.targets[:t]) - y) ** 2 / 2 for t, y in enumerate(ball.targets))


class LeaningMeans(Net):
    """Hedge at η = ½ over means that forget and lean on their parents. Targets are vectors."""

    def __init__(self, radius, depth, lean, horizons, start, top_leans, loss):
        super().__init__(radius, depth)
        self.lean, self.start, self.top_leans, self.loss = lean, start, top_leans, loss
        self.priors = {horizon: 0.1 if i else 1.0 for i, horizon in enumerate(horizons)}
        self.weights = defaultdict(self.priors.copy)

    def advice(self, path):
        advice = {}
        for horizon in self.priors:
            parent = self.start
            for level, ball in enumerate(path):
                average, n = 0.0, 0
                for y in ball.targets:
                    n = min(n + 1, horizon)
                    average = average + (y - average) / n
                lean = self.lean if level or self.top_leans else 0
                parent = (n * average + lean * parent) / (n + lean) if n + lean else self.start
                advice[ball, horizon] = parent
        return advice

    def predict(self, x):
        advice = self.advice(self.path(x))
        mix = sum(self.weights[ball][h] * value for (ball, h), value in advice.items())
        return mix / sum(self.weights[ball][h] for ball, h in advice)

    def learn(self, x, y):
        path = self.path(x)
        hit = {
            (ball, h): self.weights[ball][h] * math.exp(-0.5 * self.loss(value, y))
            for (ball, h), value in self.advice(path).items()
        }
        rescale = sum(self.weights[ball][h] for ball, h in hit) / sum(hit.values())
        for (ball, h), weight in hit.items():
            self.weights[ball][h] = weight * rescale
        self.store(path, y)
