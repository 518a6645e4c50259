"""The forest's perceptron and its sums, in plain NumPy."""

import numpy as np


def perceptron(row, first, second, last, last_bias):
    """`first` starts with its bias, and `second` ends with its own."""
    inputs = np.append(1, row / np.sqrt(1 + (row / 8) ** 2))
    hidden = np.append(np.maximum(inputs @ first, 0), 1) @ second
    return last @ np.maximum(hidden, 0.05 * hidden) + last_bias


def diagonal_kalman_step(weights, variances, inputs, error, noise):
    """Take a full Kalman step from a diagonal covariance, and keep the diagonal."""
    covariance = np.diag(variances)
    gain = covariance @ inputs / (inputs @ covariance @ inputs + noise)
    return weights + gain * error, np.diag(covariance - np.outer(gain, inputs) @ covariance)
