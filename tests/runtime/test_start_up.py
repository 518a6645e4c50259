import shutil

from tests.processes import ROOT, run_python

# File modes do not bind root, so an audit hook refuses every write instead.
READ_ONLY = """
import os, sys

def refuse_writes(event, args):
    writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event == "os.mkdir":
        raise PermissionError(13, "Read-only file system")

sys.addaudithook(refuse_writes)
import river_lanol as lanol

model = lanol.LocallyAdaptiveRegressor()
model.learn_one({"a": 1}, 7.0)
print(lanol.__file__, round(model.predict_one({"a": 1}), 6))
"""


def test_it_runs_from_a_read_only_install_without_a_home(tmp_path):
    installed = tmp_path / "river_lanol"
    shutil.copytree(ROOT / "river_lanol", installed, ignore=shutil.ignore_patterns("__pycache__"))
    before = set(tmp_path.rglob("*"))
    environment = {"HOME": tmp_path / "none", "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None}
    printed = run_python(READ_ONLY, cwd=tmp_path, NUMBA_OPT=0, **environment)
    assert printed.split() == [str(installed / "__init__.py"), "7.0"]
    assert set(tmp_path.rglob("*")) == before
