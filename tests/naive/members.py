"""The learning rules of the forest's members, in plain NumPy."""

import numpy as np


def perceptron(row, first, second, last, last_bias):
    """`first` has its bias, the slopes, then eight knots a feature. `second` ends with its bias."""
    squashed, knots = row / np.sqrt(1 + (row / 8) ** 2), np.linspace(-7 / 3, 7 / 3, 8)
    tents = [np.interp(value, knots, peak) for value in squashed for peak in np.eye(8)]
    inputs = np.r_[1, squashed, tents]
    hidden = np.append(np.maximum(inputs @ first, 0), 1) @ second
    return last @ np.maximum(hidden, 0.05 * hidden) + last_bias


def log_loss(logits, label):
    return np.log(np.exp(logits).sum()) - logits[label]


def gradient(function, point, step=1e-6):
    """Differentiate by central differences."""
    nudges = step * np.eye(point.size).reshape(-1, *point.shape)
    rises = [function(point + nudge) - function(point - nudge) for nudge in nudges]
    return np.reshape(rises, point.shape) / (2 * step)


def kalman_step(weights, covariance, inputs, error, noise):
    gain = covariance @ inputs / (inputs @ covariance @ inputs + noise)
    return weights + gain * error, covariance - np.outer(gain, inputs) @ covariance


def diagonal_kalman_step(weights, variances, inputs, error, noise):
    """Take a full Kalman step from a diagonal covariance, and keep the diagonal."""
    weights, covariance = kalman_step(weights, np.diag(variances), inputs, error, noise)
    return weights, np.diag(covariance)


def running_mean(values, horizon):
    """Return the plain mean of the first `horizon` values, and an exponential one from there on."""
    mean = 0.0
    for n, value in enumerate(values, 1):
        mean += (value - mean) / min(n, horizon)
    return mean


def count_evidence(rows, labels, row, lean=4.0):
    """Return each class's log likelihood of a row of categories, up to a constant."""
    evidence = []
    for label in dict.fromkeys(labels.tolist()):
        matches = (rows[labels == label] == row).sum(axis=0)
        evidence.append(np.log(matches / np.mean(labels == label) + lean).sum())
    return np.array(evidence)
