"""Least squares on all rows at once, and one ball's correction a coordinate at a time."""

import numpy as np


def ridge(X, y, row):
    """Return the value at `row` of the fit whose coefficients have a prior variance of 1."""
    return row @ np.linalg.solve(X.T @ X + np.eye(X.shape[1]), X.T @ y)


def corrected(z, slopes, anchor, low, high):
    return sum(s * (min(max(v, a), b) - c) for v, s, c, a, b in zip(z, slopes, anchor, low, high))


def stepped(z, slopes, anchor, evidence, importance, error):
    """Return the slopes after a Kalman step whose covariance is diagonal."""
    offset, before = z - anchor, evidence * (1 - 1 / 200)
    after = before + offset**2
    scatter = importance[1:] @ after[1:] / after[0] + 0.03
    priors = np.append(1 / 1.5, importance[1:] / (1.5 * scatter))
    covariance = np.diag(priors / (1 + priors * before))
    return slopes + covariance @ offset * error / (1 + offset @ covariance @ offset)
