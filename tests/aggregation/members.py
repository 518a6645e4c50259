"""Members whose behaviour is plain to see."""

from river import base


class Reads(base.Regressor):
    """Predicts one of the features, and notes the weights that it is given."""

    def __init__(self, key):
        self.key, self.seen = key, []

    def learn_one(self, x, y, w=1.0):
        self.seen.append(w)

    def predict_one(self, x):
        return x.get(self.key)


class Says(base.Classifier):
    """Gives one of the features as its probabilities, and takes no weights."""

    _multiclass = True

    def __init__(self, key):
        self.key = key

    def learn_one(self, x, y):
        pass

    def predict_proba_one(self, x):
        return x.get(self.key, {})


class Repeats(base.Regressor):
    """Predicts the last target, and counts the questions."""

    def __init__(self):
        self.last, self.n_asked = 0.0, 0

    def learn_one(self, x, y):
        self.last = y

    def predict_one(self, x):
        self.n_asked += 1
        return self.last
