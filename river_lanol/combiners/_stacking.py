"""The stacker's rule: a mix of advice, linear for a target and log-linear for classes.

A Kalman filter learns departures from a prior mix. Many weights take long to learn, which costs
most where one piece of advice is all that a stream needs. So fixed share then blends four
candidates: that mix, a cautious version of it, and the two leaders, which are the pieces with the
least loss over the long run and of late.

Advice is a standardised target or a logit. It sleeps if it is wild or NaN, and while its loss is
far worse than a constant's.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from river_lanol._math import least_squares
from river_lanol._math.errors import measure_errors
from river_lanol._math.outliers import WILD, least_noise
from river_lanol._math.scalars import followed_noise, softmax, turn_of
from river_lanol._runtime.access import four, set_four
from river_lanol._runtime.compiling import kernel
from river_lanol._runtime.fields import integer, real, scratch, scratch_real, size, table
from river_lanol._runtime.lanes import above, exp, least, log, maximum, minimum, total
from river_lanol._runtime.tables import Tables
from river_lanol.combiners._sharing import reweigh

BOLD, CAUTIOUS, FIRST_LEADER = range(3)  # the candidates
CANDIDATE_PRIORS = (0.4, 0.2, 0.2, 0.2)
_CAUTION = 0.4  # how much of the departure the cautious candidate takes
_SHARE = 0.0002
_TEMPER = 0.3  # on the likelihood, so that fixed share blends candidates that are close
_LONG_RUN, _OF_LATE = range(2)
_LONG_MEMORY, _SHORT_MEMORY = 4000.0, 240.0  # rounds
_YOUNG, _RATE_EVERY = 600, 4  # rounds: all are rated at first, and later one in so many
_HUSH = 1 / 32  # for each round slept through
_MERIT_POWER = 2.5
_NEGLIGIBLE = 1e-3  # a probability
_LARGEST_LOSS = 400.0
_FAILURE = 6.0  # times an allowance and the best advice's loss together


class Stack(Tables):
    chunks = size()  # of four pieces of advice
    outputs = size()
    is_classifier = integer(at_most=1)
    prior_variance = real()  # of a weight
    drift = real()  # how much of that returns in a row
    is_screened = integer(at_most=1)  # whether failures are kept out before they come here
    n_rounds = integer()
    noise = real()
    priors = table(np.float32, "chunks", 4)
    merits = table(np.float32, "chunks", 4)  # the priors, by how each piece has done alone
    is_sound = table(np.float32, "chunks", 4)
    silences = table(np.float32, "chunks", 4)  # reaches 1 once a piece has long been asleep
    losses = table(np.float32, 2, "chunks", 4)
    leaders = table(np.int32, 2, below="pieces")
    departures = table(np.float64, 1, 1, "chunks", 4)
    covariance = table(np.float64, 1, "pieces", "chunks", 4)
    candidate_priors = table(np.float64, 1, 4)
    candidate_trust = table(np.float64, 1, 4)

    awake = scratch(np.float32, "chunks", 4)
    shares = scratch(np.float32, "chunks", 4)  # the priors of those awake, summing to 1
    awake_prior = scratch_real()
    departed = scratch_real()  # the sum of their departures
    origin = scratch_real()  # a regressor's prior mix
    values = scratch(np.float32, "outputs", "columns")  # the advice, then the candidates
    errors = scratch(np.float32, "outputs", "columns")
    pooled = scratch(np.float64, "outputs")
    likelihood = scratch(np.float64, 1, 4)
    inputs = scratch(np.float64, "chunks", 4)
    gain = scratch(np.float64, "chunks", 4)

    @property
    def pieces(self) -> int:
        return 4 * int(self.chunks)

    @property
    def columns(self) -> int:
        return self.pieces + 4

    def weights(self, awake: NDArray[Any]) -> NDArray[np.float64]:
        """Return the weight of each piece of advice, when those marked are awake."""
        awake = awake * self.is_sound.ravel()
        shares = self.merits.ravel().astype(np.float64) * awake
        shares /= shares.sum() or 1.0
        trust, departure = self.candidate_trust[0], self.departures.ravel() * awake
        if not self.is_classifier:
            departure -= shares * departure.sum()
        weights = shares * trust[:FIRST_LEADER].sum()
        weights += departure * (trust[BOLD] + trust[CAUTIOUS] * _CAUTION)
        for piece, share in zip(self.leaders, trust[FIRST_LEADER:]):
            weights += share * (np.arange(self.pieces) == piece if awake[piece] else shares)
        return np.asarray(weights)

    def set_up(self, priors: list[float]) -> None:
        self.losses[:] = self.noise = 1.0
        self.candidate_priors[0] = self.candidate_trust[0] = CANDIDATE_PRIORS
        self.add_pieces(0, priors)

    def add_pieces(self, first: int, priors: list[float]) -> None:
        """Add pieces from `first` on. They begin with the median loss of those before."""
        new = np.arange(first, first + len(priors))
        self.priors.flat[new] = self.merits.flat[new] = np.maximum(priors, 1e-12)  # 0 marks padding
        self.is_sound.flat[new], self.silences.flat[new] = 1.0, 0.0
        losses = self.losses.reshape(2, -1)
        losses[:, first:] = np.median(losses[:, :first], axis=1, keepdims=True) if first else 1.0

    def keep(self, pieces: NDArray[np.intp]) -> None:
        """Forget all pieces but these, which move to the front."""
        n, square = len(pieces), self.covariance.reshape(self.pieces, -1)
        square[:n, :n] = square[np.ix_(pieces, pieces)]
        square[n:] = square[:, n:] = self.leaders[:] = 0
        tables = self.priors, self.merits, self.is_sound, self.silences
        for each in *tables, self.losses, self.departures:
            lines = each.reshape(-1, self.pieces)
            lines[:, :n] = lines[:, pieces]
            lines[:, n:] = 0.0
        self.restore()

    def restore(self) -> None:
        free = np.flatnonzero(self.priors == 0.0)
        self.silences.flat[free] = 1.0
        self.covariance[0, free, free // 4, free % 4] = self.prior_variance


def settings(is_classifier: bool) -> dict[str, float]:
    """Return the scalars of a new `Stack`."""
    variance, drift = (0.03, 5e-6) if is_classifier else (0.045, 1e-5)
    return {"is_classifier": is_classifier, "prior_variance": variance, "drift": drift}


@kernel
def begin(s: Stack) -> None:
    s.noise, s.n_rounds, s.candidate_trust[0] = 1.0, 0, s.candidate_priors[0]
    for chunk in range(s.chunks):
        s.departures[0, 0, chunk] = 0.0
        for piece in range(4 * s.chunks):
            s.covariance[0, piece, chunk] = 0.0
    least_squares.loosen(s.covariance, 0, 4 * s.chunks, s.prior_variance, math.inf)


@kernel
def mix(s: Stack, advice: Any, first: int, n_outputs: int) -> None:
    """Fill `pooled` with the target or the probabilities, from the columns from `first` on."""
    prior, end = 0.0, 4 * s.chunks
    for chunk in range(s.chunks):
        awake = s.is_sound[chunk]
        for output in range(n_outputs):
            value = four(advice, (output, first + 4 * chunk))
            awake *= above(WILD, abs(value))
            set_four(s.values, (output, 4 * chunk), maximum(minimum(value, WILD), -WILD))
        s.awake[chunk] = awake
        prior += total(s.merits[chunk] * awake)
    s.awake_prior, departed = prior, 0.0
    for chunk in range(s.chunks):
        s.shares[chunk] = s.merits[chunk] * s.awake[chunk] * (1.0 / (prior + 1e-30))
        s.gain[chunk] = s.departures[0, 0, chunk] * s.awake[chunk]
        departed += total(s.gain[chunk])
    s.departed = departed
    for output in range(n_outputs):
        usual, departure = s.shares[0] * 0.0, s.gain[0] * 0.0
        for chunk in range(s.chunks):
            value = four(s.values, (output, 4 * chunk))
            usual += s.shares[chunk] * value
            departure += s.gain[chunk] * value
        # Around the prior mix, a regressor's weights sum to 1.
        origin = s.origin = total(usual)
        step = total(departure) - (0.0 if s.is_classifier else origin * departed)
        s.values[output, end + BOLD] = origin + step
        s.values[output, end + CAUTIOUS] = origin + step * _CAUTION
        pooled = s.candidate_trust[0, BOLD] * (origin + step)
        pooled += s.candidate_trust[0, CAUTIOUS] * (origin + step * _CAUTION)
        for i in range(2):
            piece = s.leaders[i]
            alone = s.values[output, piece] if s.awake[piece >> 2, piece & 3] else origin
            s.values[output, end + FIRST_LEADER + i] = alone
            pooled += s.candidate_trust[0, FIRST_LEADER + i] * alone
        s.pooled[output] = pooled
    if s.is_classifier and n_outputs:
        softmax(s.pooled, n_outputs, 30.0)


@kernel
def weight_of(s: Stack, piece: int) -> float:
    """Return a piece's weight in the regressor's mix that has just been made."""
    trust, chunk, lane, departed = s.candidate_trust, piece >> 2, piece & 3, s.departed
    share = s.shares[chunk, lane]
    weight = (s.gain[chunk, lane] - share * departed) * (
        trust[0, BOLD] + _CAUTION * trust[0, CAUTIOUS]
    )
    weight += share * (trust[0, BOLD] + trust[0, CAUTIOUS])
    for i in range(2):
        best = s.leaders[i]
        weight += trust[0, FIRST_LEADER + i] * (
            1.0 * (best == piece) if s.awake[best >> 2, best & 3] else share
        )
    return weight  # type: ignore[no-any-return]


@kernel
def measure_candidates(
    s: Stack, candidates: Any, first: int, n_outputs: int, target: float
) -> None:
    end = 4 * s.chunks
    for output in range(n_outputs):
        set_four(s.errors, (output, end), four(candidates, (output, first)))
    measure_errors(s.errors, s.errors, end, n_outputs * s.is_classifier, target)


@kernel
def judge_candidates(
    s: Stack, candidates: Any, first: int, n_outputs: int, target: float, w: float, peak: float
) -> None:
    """Reweigh the candidates by what they said, which stands in four columns from `first`."""
    measure_candidates(s, candidates, first, n_outputs, target)
    misses = four(s.errors, (int(target) if s.is_classifier else 0, 4 * s.chunks))
    if s.is_classifier:
        log_likelihood = log(1.001 - misses)
    else:
        squares = misses * misses * (0.5 / (s.noise + least_noise(peak)))
        log_likelihood = least(squares) - squares
    s.likelihood[0] = exp(log_likelihood * (min(w, 4.0) * _TEMPER))
    reweigh(s.candidate_trust, s.likelihood, s.candidate_priors, 1, _SHARE)


@kernel
def _rate_pieces(s: Stack, n_outputs: int, target: float, n_rounds: int) -> None:
    """Follow the loss of each piece alone, pick the leaders, and put failures to sleep.

    This round stands for `n_rounds`.
    """
    label = int(target) if s.is_classifier else 0
    # A sleeper is charged as the cautious mix is, so that it wakes with a record of these times.
    usual = s.errors[label, 4 * s.chunks + CAUTIOUS]
    for chunk in range(s.chunks):
        measure_errors(s.values, s.errors, 4 * chunk, n_outputs * s.is_classifier, target)
        has_spoken = above(WILD, abs(four(s.values, (0, 4 * chunk)))) * above(s.priors[chunk], 0.0)
        miss = four(s.errors, (label, 4 * chunk)) * has_spoken + (1.0 - has_spoken) * usual
        loss = (
            0.0 - log(1.000001 - miss) if s.is_classifier else minimum(miss * miss, _LARGEST_LOSS)
        )
        s.silences[chunk] = minimum(s.silences[chunk] + _HUSH * n_rounds, 1.0) * (1.0 - has_spoken)
        for term in range(2):
            memory = _SHORT_MEMORY if term else _LONG_MEMORY
            rate = n_rounds / min(s.n_rounds + 8.0, memory)
            s.losses[term, chunk] += (loss + 1e-20 - s.losses[term, chunk]) * rate
    best = math.inf
    for term in range(2):
        best = math.inf
        for piece in range(4 * s.chunks):
            if s.losses[term, piece >> 2, piece & 3] < best and s.awake[piece >> 2, piece & 3]:
                s.leaders[term], best = piece, s.losses[term, piece >> 2, piece & 3]
    least_loss = s.losses[_LONG_RUN, s.leaders[0] >> 2, s.leaders[0] & 3]
    for chunk in range(s.chunks):
        behind = log(maximum(s.losses[_LONG_RUN, chunk] / least_loss, 1.0))
        s.merits[chunk] = s.priors[chunk] * exp(maximum(behind * -_MERIT_POWER, -20.0))
    # Advice that is far off would serve as an offset, and mislead as soon as it mends.
    allowance = 0.1 * math.log(n_outputs) + 0.4
    for chunk in range(0 if s.is_screened else s.chunks):
        is_used = above(s.priors[chunk], 0.0)
        s.is_sound[chunk] = is_used * above(
            _FAILURE * (allowance + best), s.losses[_OF_LATE, chunk]
        )


@kernel
def learn(s: Stack, n_outputs: int, target: float, w: float, peak: float) -> None:
    """Take a Kalman step on the advice that `mix` last had."""
    end, noise, error = 4 * s.chunks, 1.0, 0.0
    measure_errors(s.values, s.errors, end, n_outputs * s.is_classifier, target)
    if s.is_classifier:
        # An extended step, on the logit of the label against all other classes.
        label, rest = int(target), 1e-12
        for output in range(n_outputs):
            rest -= s.errors[output, end + BOLD] if output != label else 0.0
        for chunk in range(s.chunks):
            s.inputs[chunk] = four(s.values, (label, 4 * chunk)) * s.awake[chunk]
        for output in range(n_outputs):
            share = -s.errors[output, end + BOLD] / rest
            if output != label and share > _NEGLIGIBLE:
                for chunk in range(s.chunks):
                    s.inputs[chunk] -= four(s.values, (output, 4 * chunk)) * s.awake[chunk] * share
        noise = 1.0 / (rest * max(1.0 - rest, 0.05))
        error = rest * noise
    else:
        for chunk in range(s.chunks):
            s.inputs[chunk] = (four(s.values, (0, 4 * chunk)) - s.origin) * s.awake[chunk]
        error, noise = target - s.values[0, end + BOLD], s.noise + least_noise(peak)
        s.noise = followed_noise(s.noise, error, 1.0, s.n_rounds / 2.0 - 1.0)
    step = 0.0
    was_sure_and_right = s.is_classifier and noise >= 1.0 / _NEGLIGIBLE and error <= 2.0
    if not was_sure_and_right:
        step = least_squares.observe(s.covariance, 0, s.inputs, end, noise / w, s.gain)
        least_squares.correct(s.departures, 0, 0, s.gain, end, step * error)
    least_squares.loosen(s.covariance, 0, end, s.drift * min(w, 4.0), s.prior_variance)
    every = 1 if s.n_rounds < _YOUNG else _RATE_EVERY
    if turn_of(s.n_rounds, every) == 0:
        _rate_pieces(s, n_outputs, target, every)
    s.n_rounds += 1
    if not abs(step * error) < 1e30:
        begin(s)
