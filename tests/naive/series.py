"""Holt-Winters with a damped trend, for a series with no gaps, no features and no wild labels."""

import math


def holt_winters(ys, horizon, season_length, alpha, beta, damping, m, gamma, first_gamma):
    """Return the forecast for `horizon` periods after the last of `ys`."""

    def unit(level):
        return m * abs(level) + (1 - m) * size

    def carried(steps):
        return level + trend * (1 - math.exp(-damping * steps)) / damping

    first = ys[:season_length]
    level, trend, size = sum(first) / len(first), 0.0, sum(map(abs, first)) / len(first)
    season = [first_gamma * (y - level) / unit(level) for y in first]
    for t in range(season_length, len(ys)):
        n, place, x = t + 1, t % season_length, carried(1)
        error = ys[t] - x - season[place] * unit(x)
        level_rate = max(alpha, 1 / n)
        trend_rate = max(beta, max(1.5 * level_rate, 4 / (n + 8)) / (n + 8))
        move = error / max(1 + m * season[place], 1)
        level, trend = x + level_rate * move, trend * math.exp(-damping) + trend_rate * move
        season_rate = max(gamma, first_gamma / (1 + first_gamma * (t // season_length)))
        season[place] += season_rate * (1 - level_rate) * error / unit(x)
        size += (abs(ys[t]) - size) / min(n, max(2 * season_length, 12))
    x = carried(horizon)
    return x + season[(len(ys) - 1 + horizon) % season_length] * unit(x)
