"""Jobs, read from CSV files: rows whose labels come late, or that a frozen model must answer.

A folder of jobs has a `NAME.csv.gz` or `NAME.csv` for each entry of its `jobs.json`:

    {NAME: {"target": "target", "task": "regression", "delay": 47, "history": 0,
            "categorical": ["city"], "dates": ["when"], "words": null,
            "series": ["city"], "lags": [1, 12]}}

An entry needs a `delay` or a `history`, and may leave out the rest. Each row is predicted, and
learned once `delay` more rows have been. With a `history`, that many rows are learned, and the
rest are predicted with no more learning. `words` names a column of text. `lags` are for the peers,
and count the rows of a series.
"""

import dataclasses
import json
import math
import random
import re
import sys
import unicodedata
from datetime import datetime

import numpy as np
import streams

import river_lanol as lanol

WARM_UP = 200  # rows between the first label and the first scored answer
LEARNED_SHARE = 0.8


@dataclasses.dataclass
class Job:
    name: str
    task: str
    columns: dict  # raw values by name, with None for a gap
    targets: list
    delay: int
    history: int
    words: str | None
    series: list
    lags: list

    @property
    def kind(self):
        return "frozen" if self.history else "late"

    @property
    def first_scored(self):
        return self.history or self.delay + WARM_UP

    @property
    def nominal(self):
        """The columns of text, which may be ids that look like numbers."""
        return [name for name, values in self.columns.items() if str in map(type, values)]

    def n_known(self, row):
        """Return how many labels have come when a row, or each of an array of rows, is asked."""
        return np.minimum(row, self.history) if self.history else np.maximum(row - self.delay, 0)

    def dicts(self):
        """Return the rows as a user has them, with text as a bag of words."""
        xs = streams.as_dicts(self.columns)
        for x in xs:
            words = x.pop(self.words, "").lower().split()
            x |= {f"word {word}" if word in self.columns else word: 1 for word in words}
        return xs

    def select(self, rows):
        columns = {name: [each[row] for row in rows] for name, each in self.columns.items()}
        return dataclasses.replace(self, columns=columns, targets=[self.targets[i] for i in rows])

    def frozen(self, sorted_by):
        """Return the job of learning a random 80%, sorted by a column or else by the target."""
        rows, keys = list(range(len(self.targets))), self.columns.get(sorted_by, self.targets)
        random.Random(0).shuffle(rows)
        history = int(LEARNED_SHARE * len(rows))
        rows[:history] = sorted(rows[:history], key=lambda row: (keys[row] is None, keys[row]))
        return dataclasses.replace(self.select(rows), history=history)

    def play(self, predict, learn, asked, taught):
        """Call `predict(asked[row])` and `learn(*taught[row])` in turn. Return scored answers."""
        for lesson in taught[: self.history]:
            learn(*lesson)
        if self.history:
            return [predict(x) for x in asked[self.history :]]
        answers = [predict(x) for x in asked[: self.delay]]
        for x, lesson in zip(asked[self.delay :], taught):
            answers.append(predict(x))
            learn(*lesson)
        return answers[self.first_scored :]

    def error(self, answers):
        """Return the RMSE of numbers, or the log loss of dicts of probabilities."""
        pairs = list(zip(answers, self.targets[self.first_scored :], strict=True))
        if self.task == "regression":
            return math.sqrt(sum((answer - y) ** 2 for answer, y in pairs) / len(pairs))
        return -sum(math.log(max(answer.get(y, 0.0), 1e-6)) for answer, y in pairs) / len(pairs)


def _read_dates(path, name, cells):
    """Read ISO dates or months by their own wall clock."""
    dates = []
    for row, cell in enumerate(cells, start=1):
        try:
            text = f"{cell}-01" if len(cell) == 7 else cell
            is_gap = cell.lower() in streams.GAPS
            dates.append(None if is_gap else datetime.fromisoformat(text).replace(tzinfo=None))
        except ValueError:
            raise SystemExit(
                f"{path}, data row {row}: {name!r} needs dates like 2024-12-31 23:59, not {cell!r}."
            ) from None
    return dates


def _read_feature(path, name, cells):
    """Read an undeclared column as dates, numbers or categories, as a forest would take it."""
    first = next((cell for cell in cells if cell.lower() not in streams.GAPS), "")
    if re.fullmatch(r"\d{4}-\d\d(-\d\d([T ].*)?)?", first):
        return _read_dates(path, name, cells)
    values = streams.read_column(path, name, cells, False)
    if str in map(type, values):
        _check_words(path, name, first)
        _note_misspellings(path, name, cells)
    return values


def _note_misspellings(path, name, cells):
    spellings = {}
    for cell in dict.fromkeys(cells):
        plain = unicodedata.normalize("NFKC", cell).casefold().rstrip(".")
        if (other := spellings.setdefault(plain, cell)) != cell:
            print(
                f"{path}: {name!r} has {other!a} and {cell!a} as two categories.", file=sys.stderr
            )
            return


def _check_words(path, name, cell):
    try:
        lanol.NetForestRegressor().predict_one({name: cell})
    except ValueError:
        raise SystemExit(
            f"{path}: {cell!r} in the column {name!r} looks like a date or an amount. Write dates "
            "as 2024-12-31 23:59 and numbers as 1234.5, or say that it holds categories or classes."
        ) from None


def load(path, entry):
    """Read a file as an entry of `jobs.json` describes it."""
    cells, target, words = (
        streams.read_cells(path),
        entry.get("target", "target"),
        entry.get("words"),
    )
    categorical, dates, series = (
        entry.get(key) or [] for key in ("categorical", "dates", "series")
    )
    texts = [*categorical, *series, *filter(None, [words])]
    for name in (target, *texts, *dates):
        if name not in cells:
            raise SystemExit(f"{path} has no column {name!r}. It has: {', '.join(cells)}")
    if target in (*texts, *dates):
        raise SystemExit(f"{target!r} is the target, so it cannot be a feature too.")
    targets, task = streams.read_targets(path, target, cells.pop(target), entry.get("task"))
    if isinstance(targets[0], str) and not entry.get("task"):
        _check_words(path, target, targets[0])
    columns = {}
    for name, each in cells.items():
        if name in texts:
            columns[name] = streams.read_column(path, name, each, True)
        else:
            columns[name] = (_read_dates if name in dates else _read_feature)(path, name, each)
    name = path.name.removesuffix(".gz").removesuffix(".csv")
    delay, history, lags = entry.get("delay") or 0, entry.get("history") or 0, entry.get("lags")
    return Job(name, task, columns, targets, delay, history, words, series, lags or [])


def load_folder(folder, names=()):
    """Yield the named jobs of a folder, or all of them."""
    try:
        entries = json.loads((folder / "jobs.json").read_text())
    except (OSError, ValueError) as error:
        raise SystemExit(f"{folder} needs a jobs.json, as job_files.py says: {error}") from None
    if unknown := [name for name in names if name not in entries]:
        raise SystemExit(f"{folder} has no job {unknown[0]!r}. It has: {', '.join(entries)}")
    for name in names or entries:
        plain = folder / f"{name}.csv"
        yield load(plain if plain.exists() else folder / f"{name}.csv.gz", entries[name])
