"""Quantiles by sorting, and the loss that they minimise."""

import math

import numpy as np


def quantile(targets, level):
    """Return the least target that at least `level` of them do not exceed."""
    return sorted(targets)[math.ceil(level * len(targets)) - 1]


def by_group(groups, targets, levels):
    """Return each row's quantiles in hindsight: those of all the targets in its group."""
    table = {g: [quantile(targets[groups == g], level) for level in levels] for g in set(groups)}
    return np.array([table[group] for group in groups])


def pinball(quantiles, targets, levels):
    """Return the mean loss of each level's column."""
    errors, levels = targets[:, None] - quantiles, np.array(levels)
    return np.maximum(levels * errors, (levels - 1) * errors).mean(0)
