import os
import threading
import time

import pytest

from river_lanol._runtime.locks import new_lock


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("order", [1, -1])
def test_a_forked_child_gets_whole_state_and_free_locks(order):
    outer, inner = [new_lock(), new_lock()][::order]
    steps, finished = [], threading.Event()

    def work():
        while not finished.is_set():
            with outer:
                steps.append("begun")
                time.sleep(0.002)
                with inner, new_lock():
                    steps.append("ended")
            time.sleep(0)

    def look():
        is_free = outer.acquire(blocking=False) and inner.acquire(blocking=False)
        os._exit(0 if is_free and len(steps) % 2 == 0 else 1)

    worker = threading.Thread(target=work)
    worker.start()
    try:
        for _ in range(3):
            time.sleep(0.003)
            if (child := os.fork()) == 0:
                threading.Thread(target=look).start()
                time.sleep(10)
                os._exit(2)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        finished.set()
        worker.join()
