"""The forest's neighbour vote, by brute force."""

import numpy as np


def distances(past, row, weights, age_weight, cap=3.0):
    """`past` holds standardised rows, oldest first."""
    ages = np.arange(len(past))[::-1]
    return np.minimum(abs(past - row), cap) @ weights + ages * age_weight


def vote(distances, targets, power):
    votes = distances**-power
    return votes @ targets / votes.sum()


def plane(offsets, weights, targets, penalties):
    """Return the intercept of weighted ridge regression, which itself has no penalty."""
    design = np.column_stack([np.ones(len(offsets)), offsets])
    weighted = design.T * (weights / weights.sum())
    return np.linalg.solve(weighted @ design + np.diag([0, *penalties]), weighted @ targets)[0]
