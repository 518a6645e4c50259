"""The forest's neighbour vote, by brute force."""

import numpy as np


def distances(past, row, weights, age_weight, cap=3.0, near=0.045):
    """`past` holds standardised rows, oldest first."""
    ages = np.arange(len(past))[::-1]
    return np.minimum(abs(past - row), cap) @ weights + ages * age_weight + near


def vote(distances, targets, power):
    votes = distances**-power
    return votes @ targets / votes.sum()
