"""The streams that the benchmarks run on: River's bundled data, or a folder of CSV files."""

import csv
import gzip
import json
import math
from dataclasses import dataclass
from pathlib import Path

from river import datasets

WARM_UP = 20
GAPS = {"", "na", "n/a", "nan", "null"}


@dataclass
class Stream:
    name: str
    task: str  # "regression" or "classification"
    rows: list


def bundled():
    """Return the datasets that River ships, which need no download."""
    regression = [datasets.TrumpApproval(), datasets.ChickWeights()]
    classification = [datasets.Bananas(), datasets.Phishing(), datasets.ImageSegments()]
    return [Stream(type(data).__name__, "regression", list(data)) for data in regression] + [
        Stream(type(data).__name__, "classification", list(data)) for data in classification
    ]


def add_arguments(parser):
    parser.add_argument("folder", nargs="?", help="of CSV files; River's bundled data by default")
    parser.add_argument("--held-out", action="store_true", help="the streams of held_out.py")
    parser.add_argument("--only", nargs="+", default=(), metavar="NAME", help="streams to run")


def chosen(args):
    """Return the streams that the arguments of `add_arguments` ask for."""
    if args.folder:
        return load_folder(args.folder, args.only)
    if args.held_out:
        from held_out import held_out  # needs scikit-learn
    offered = held_out() if args.held_out else bundled()
    return [stream for stream in offered if not args.only or stream.name in args.only]


def load_folder(folder, names=()):
    """Read each `NAME.csv` or `NAME.csv.gz` in a folder: commas, a header, the target last.

    An empty cell is missing, and a column without numbers is a category. A target that is text,
    or at most 20 distinct whole numbers, is a class. To say otherwise, add a `streams.json` of
    `{NAME: {"task": "regression" or "classification", "categorical": [COLUMN, ...]}}`.
    """
    manifest = Path(folder, "streams.json")
    declared = json.loads(manifest.read_text()) if manifest.exists() else {}
    paths = {
        path.name.removesuffix(".gz").removesuffix(".csv"): path
        for pattern in ("*.csv", "*.csv.gz")
        for path in sorted(Path(folder).glob(pattern))
    }
    if not paths or set(names) - set(paths):
        raise SystemExit(f"{folder} has no CSV file {' '.join(sorted(set(names) - set(paths)))}")
    return [_load(name, paths[name], declared.get(name, {})) for name in names or paths]


def _number(text):
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def read_cells(path):
    """Return each column of a CSV file as text, by name."""
    opened = gzip.open if path.suffix == ".gz" else open
    try:
        with opened(path, "rt", newline="", encoding="utf-8-sig") as file:
            stripped = ([cell.strip() for cell in line] for line in csv.reader(file))
            lines = [line for line in stripped if any(line)]
    except (OSError, EOFError, UnicodeError, csv.Error) as error:
        raise SystemExit(f"{path} cannot be read as a CSV file in UTF-8: {error}") from None
    header = lines[0] if lines else []
    if len(header) < 2 or len(set(header)) < len(header) or len(lines) <= WARM_UP + 1:
        raise SystemExit(
            f"{path} needs a header of distinct comma-separated names and over {WARM_UP} rows."
        )
    for row, line in enumerate(lines[1:], start=1):
        if len(line) != len(header):
            raise SystemExit(f"{path}, data row {row}: {len(line)} cells, not {len(header)}.")
    return dict(zip(header, zip(*lines[1:])))


def read_column(path, name, cells, is_category):
    """Return the cells as numbers, or as text if none is a number. A gap is None."""
    numbers = [None if cell.lower() in GAPS else _number(cell) for cell in cells]
    if is_category or all(number is None for number in numbers):
        return [cell or None for cell in cells]
    for row, (cell, number) in enumerate(zip(cells, numbers), start=1):
        is_plain = number is not None and math.isfinite(number) and "," not in cell
        if not is_plain and cell.lower() not in GAPS:
            raise SystemExit(
                f"{path}, data row {row}: {cell!r} in the numeric column {name!r} is not a plain "
                "number. Write 1234.5, leave the cell empty, or declare the column categorical."
            )
    return numbers


def read_targets(path, name, cells, task=None):
    """Return the targets, and the task: the one given, or else the one that they suggest."""
    targets = read_column(path, name, cells, task == "classification")
    if None in targets:
        raise SystemExit(f"{path}, data row {targets.index(None) + 1}: {name!r} has no value.")
    if isinstance(targets[0], str):
        if task == "regression":
            raise SystemExit(f"{path}: regression needs numbers in {name!r}, not {targets[0]!r}.")
        return targets, "classification"
    is_class = len(set(targets)) <= 20 and all(target.is_integer() for target in targets)
    return targets, task or ("classification" if is_class else "regression")


def as_dicts(columns):
    """Return a dict for each row of the named columns, without its gaps."""
    rows = zip(*columns.values())
    return [{k: v for k, v in zip(columns, row) if v is not None} for row in rows]


def _load(name, path, declared):
    cells, categorical = read_cells(path), declared.get("categorical", ())
    targets, task = read_targets(path, *cells.popitem(), declared.get("task"))
    columns = {k: read_column(path, k, each, k in categorical) for k, each in cells.items()}
    return Stream(name, task, list(zip(as_dicts(columns), targets)))


def prequential(model, rows, task, delay=0):
    """Test, then train. Return (RMSE, MAE) or (error rate, log loss) after the warm-up.

    Each label is learned after `delay` further rows have been predicted.
    """
    first = second = 0.0
    for i, (x, y) in enumerate(rows):
        if task == "regression":
            miss = (model.predict_one(x) or 0.0) - y
            losses = miss * miss, abs(miss)
        else:
            proba = model.predict_proba_one(x)
            wrong = not proba or max(proba, key=proba.get) != y
            losses = wrong, -math.log(max(proba.get(y, 0.0), 1e-6))
        if i >= WARM_UP + delay:
            first, second = first + losses[0], second + losses[1]
        if i >= delay:
            model.learn_one(*rows[i - delay])
    n = len(rows) - WARM_UP - delay
    return math.sqrt(first / n) if task == "regression" else first / n, second / n
