"""The stacker, with every piece of advice awake and sound, as plain matrix algebra."""

import numpy as np
from scipy.special import softmax

CANDIDATES = np.array([0.4, 0.2, 0.2, 0.2])


class Stacker:
    """Advice has a row for each class, or one row for a target, and a column for each piece."""

    def __init__(self, priors, is_classifier, prior_variance, drift):
        self.priors, self.is_classifier = np.array(priors), is_classifier
        self.ceiling, self.drift = prior_variance, drift
        self.covariance = prior_variance * np.eye(len(priors))
        self.departure, self.losses = np.zeros(len(priors)), np.ones((2, len(priors)))
        self.trust, self.noise, self.t = CANDIDATES, 1.0, 0

    def candidates(self, advice):
        merits = self.priors * (self.losses[0].min() / self.losses[0]) ** 2.5
        usual = advice @ merits / merits.sum()
        inputs = advice if self.is_classifier else advice - usual
        step = inputs @ self.departure
        leaders = advice[:, self.losses.argmin(axis=1)]
        return np.column_stack([usual + step, usual + 0.4 * step, leaders]), inputs

    def predict(self, advice):
        pooled = self.candidates(advice)[0] @ self.trust
        return softmax(pooled) if self.is_classifier else pooled

    def learn(self, advice, y, peak):
        candidates, inputs = self.candidates(advice)
        if self.is_classifier:
            proba = softmax(candidates, axis=0)
            likelihood, losses = proba[y] + 0.001, -np.log(softmax(advice, axis=0)[y] + 1e-6)
            others = np.where(np.arange(len(advice)) == y, 0.0, proba[:, 0])
            x = advice[y] - others @ advice / others.sum()
            noise = 1 / (others.sum() * max(proba[y, 0], 0.05))
            error = others.sum() * noise
        else:
            noise, error, x = self.noise + 0.012 * peak**2, y - candidates[0, 0], inputs[0]
            likelihood = np.exp(-((y - candidates[0]) ** 2) / (2 * noise))
            losses = (y - advice[0]) ** 2
            self.noise += (error**2 - self.noise) / min(self.t / 2 + 1, 300)
        posterior = self.trust * likelihood**0.3
        self.trust = 0.9998 * posterior / posterior.sum() + 0.0002 * CANDIDATES
        gain = self.covariance @ x / (x @ self.covariance @ x + noise)
        self.departure = self.departure + gain * error
        self.covariance = self.covariance - np.outer(gain, x @ self.covariance)
        self.covariance += np.diag(self.drift * (np.diag(self.covariance) < self.ceiling))
        every = 1 if self.t < 600 else 4
        if self.t * 2654435761 % 2**32 < 2**32 / every:
            self.losses += (losses - self.losses) * every / np.minimum(self.t + 8, [[4000], [240]])
        self.t += 1
