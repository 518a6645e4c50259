import ctypes
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from river_lanol._runtime.compiling import call_stage, entry, stage
from tests.processes import ROOT, run_python

HELPER = """
from river_lanol._runtime.compiling import kernel

@kernel
def combine(a, b):
    return a + b
"""

STAGES = """
import numba, numpy
from helper import combine
from river_lanol._runtime.compiling import call_stage, entry, stage
from river_lanol._runtime.factor import FACTOR
from numba.extending import intrinsic

ONES = numpy.ones(1, int)

@intrinsic
def pointer(typing_context, address):
    kind = numba.types.CPointer(numba.int64)
    return kind(address), lambda c, b, s, args: b.inttoptr(args[0], c.get_value_type(kind))

@stage
def store(address, a, b):
    pointer(address)[0] = FACTOR * combine(a, ONES[b])

@entry
def drive(code, address, a, b):
    call_stage(code, address, a, b)
"""

# Prints what the stage stored, how often the wait was explained, and the errors inside the stage.
RUN = """
import ctypes, logging, sys
sys.path[:0] = sys.argv[2:]
said, errors = [], []
logging.getLogger("river_lanol").addFilter(said.append)
sys.unraisablehook = lambda unraisable: errors.append(unraisable.exc_type.__name__)
import stages
assert not said
cell = ctypes.c_int64()
stages.drive(stages.store(), ctypes.addressof(cell), 4, int(sys.argv[1]))
print(cell.value, len(said), *errors)
"""


class Project:
    """A user's stages beside a package cut down to its compiling, which imports quickly."""

    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        runtime = folder / "package" / "river_lanol" / "_runtime"
        runtime.mkdir(parents=True)
        for name in ("__init__.py", "caching.py", "calls.py", "compiling.py", "pipeline.py"):
            shutil.copy(ROOT / "river_lanol" / "_runtime" / name, runtime)
        (runtime.parent / "__init__.py").touch()
        self.factor, self.helper = runtime / "factor.py", folder / "helper.py"
        self.factor.write_text("FACTOR = 1")
        self.helper.write_text(HELPER)
        (folder / "stages.py").write_text(STAGES)

    def run(self, index=0, zipped=False, checked=None):
        package = self.folder / "package"
        path = shutil.make_archive(package, "zip", package) if zipped else package
        environment = {"NUMBA_CACHE_DIR": self.cache, "NUMBA_BOUNDSCHECK": checked}
        environment |= {"PYTHONDONTWRITEBYTECODE": 1, "NUMBA_OPT": 0}
        return run_python(RUN, index, path, cwd=self.folder, **environment).strip()


@pytest.fixture(scope="module")
def compiled_once(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    assert project.run() == "5 1"
    return project


def test_a_damaged_cache_is_compiled_anew_and_then_loads_in_silence(compiled_once):
    [index] = compiled_once.cache.rglob("*store*.nbi")
    [code] = compiled_once.cache.rglob("*drive*.nbc")
    index.write_bytes(b"")
    code.write_bytes(code.read_bytes()[:100])
    assert compiled_once.run() == "5 1"
    assert compiled_once.run() == "5 0"


def test_checking_bounds_never_loads_unchecked_code(compiled_once):
    assert compiled_once.run(index=1, checked=1) == "0 1 IndexError"


def test_no_stale_code_runs_after_a_change_to_a_zipped_package_or_a_users_kernel(tmp_path):
    project = Project(tmp_path)
    assert project.run(zipped=True) == "5 1"
    project.factor.write_text("FACTOR = 2")
    assert project.run(zipped=True) == "10 1"
    project.helper.write_text(HELPER.replace("a + b", "a - b"))
    assert project.run(zipped=True) == "6 1"


@entry
def run_stage(address, a, b, c):
    call_stage(address, a, b, c)


def test_a_stage_without_a_file_compiles_once_for_all_threads_and_gets_its_arguments(monkeypatch):
    names = {}
    exec("def refuse(a, b, c):\n    if (a, b, c) == (1, -2, 2**40):\n        raise KeyError", names)
    address_of = stage(names["refuse"])
    with ThreadPoolExecutor(4) as pool:
        [address] = set(pool.map(lambda _: address_of(), range(4)))
    errors = []
    monkeypatch.setattr(sys, "unraisablehook", lambda error: errors.append(error.exc_type))
    run_stage(address, 1, 2, 3)
    assert errors == []
    run_stage(address, 1, -2, 2**40)
    ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)(address)(1, -2, 2**40)
    assert errors == [KeyError, KeyError]


@pytest.mark.parametrize(
    "change", [("import JITCodeLibrary", "import Moved"), ("._codegen._tm", "._codegen._renamed")]
)
def test_numbas_own_pipeline_serves_where_ours_does_not_fit(tmp_path, change):
    project = Project(tmp_path)
    pipeline = project.factor.with_name("pipeline.py")
    assert change[0] in pipeline.read_text()
    pipeline.write_text(pipeline.read_text().replace(*change))
    assert project.run() == "5 1"
