from importlib.util import find_spec

import pytest

from tests.processes import run_python

PATCHES = {
    "gevent": "from gevent import monkey; monkey.patch_all()",
    "eventlet": "import eventlet; eventlet.monkey_patch()",
}
MODEL = """
import river_lanol as lanol
from tests.learners import answers, smooth, state, teach

rows = smooth(lanol.NetForestRegressor(), 1500)
model, twin = (teach(lanol.NetForestRegressor(seed=1), rows[:50]) for _ in range(2))
"""
SERVE = """
import os, pickle, threading, time
import pandas as pd
from river import dummy, stats

def together(*calls):
    results = {}
    threads = [threading.Thread(target=lambda f=f: results.update({f: f()})) for f in calls]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    return [results[call] for call in calls]

# A frame is answered by one state of the model, while another greenlet would make its tables grow.
X, wide = pd.DataFrame([x for x, _ in rows]), dict.fromkeys(range(99), 1.0)
given, _ = together(lambda: model.predict_many(X), lambda: model.learn_one(wide, 1.0))
assert given.equals(twin.predict_many(X))
twin.learn_one(wide, 1.0)
assert answers(pickle.loads(pickle.dumps(model)), rows[:50]) == answers(twin, rows[:50])

class Remote(dummy.StatisticRegressor):
    def predict_one(self, x):
        time.sleep(0.001)
        return x["a"]

members = [Remote(stats.Mean()), lanol.members.Linear()]
hosting = teach(lanol.NetForestRegressor(seed=1, members=members), rows[:20])
calls = [lambda x=x: hosting.predict_one(x) for x, _ in rows[:8]]
assert together(*calls) == [call() for call in calls]

if (child := os.fork()) == 0:
    os._exit(0 if model.predict_one(rows[0][0]) else 1)
print(os.waitpid(child, 0)[1])
"""


@pytest.mark.parametrize("library", PATCHES)
@pytest.mark.parametrize("is_patched_first", [True, False])
def test_greenlets_share_a_model(library, is_patched_first):
    if not find_spec(library):
        pytest.skip(f"needs {library}")
    steps = [PATCHES[library], MODEL][:: 1 if is_patched_first else -1]
    assert run_python("\n".join([*steps, SERVE]), NUMBA_NUM_THREADS=2).strip() == "0"
