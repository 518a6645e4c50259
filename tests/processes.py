"""Another Python process, for what one process cannot show."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def run_python(code, *args, cwd=ROOT, **environment):
    """Run code, and return what it printed. A variable set to None is removed."""
    merged = {name: str(v) for name, v in (os.environ | environment).items() if v is not None}
    command = [sys.executable, "-c", code, *map(str, args)]
    done = subprocess.run(command, cwd=cwd, env=merged, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout
