"""What is recorded of a mature model, through calls that every version has."""

import math

from river import base


def answer(model, x):
    if isinstance(model, base.Classifier):
        return model.predict_proba_one(x)
    if isinstance(model, base.Regressor):
        interval = model.predict_one(x, with_interval=True)
        return {"point": model.predict_one(x), "lower": interval.lower, "upper": interval.upper}
    return model.transform_one(x)


def losses(model, rows):
    """Test, then train, and return each row's log loss or absolute error.

    A net alone predicts the last target seen in its smallest awake ball that has seen one.
    """
    last_targets, found = {}, []
    for x, y in rows:
        if isinstance(model, base.Classifier):
            found.append(-math.log(max(model.predict_proba_one(x).get(y, 0.0), 1e-6)))
        elif isinstance(model, base.Regressor):
            found.append(abs(model.predict_one(x) - y))
        else:
            balls = model.transform_one(x)
            seen = [0.0] + [last_targets[ball] for ball in balls if ball in last_targets]
            found.append(abs(seen[-1] - y))
            last_targets |= dict.fromkeys(balls, y)
        model.learn_one(x, y)
    return found
