"""What one value of a feature means: missing, a number or a category."""

import dataclasses
import datetime
import functools
import hashlib
import math
import re
import zlib
from collections.abc import Hashable
from typing import Any

import numpy as np

from river_lanol._runtime.checks import NUMBER_TYPES, as_float, is_missing, shown

_SIGN = r"[A-Z]{0,2}[$¢£¥฿₠-₿]"
_CODE = (
    r"(?-i:USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|INR|SEK|NOK|DKK|PLN|BRL|MXN|ZAR|kr\.?|zł|Kč|Rs\.?)"
)
# Digits as people write them: signs, grouping, a decimal comma, an exponent, currency, percent.
_NUMBER_TEXT = re.compile(
    rf"[-+−(]?({_SIGN}|{_CODE}\s)?\s?[-+−(]?"
    r"([.,]?\d+([.,'’_\s]\d+)*\.?(e[-+]?\d+)?|inf|infinity|nan)"
    rf"([.,]?[-–])?\s?(%|{_SIGN}|{_CODE})?\)?",
    re.IGNORECASE,
)
_ISO_MONTH = re.compile(r"[12][0-9]{3}-(0[1-9]|1[0-2])")
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|(nov|dec)(ember)?)\.?"
)
_DAY, _YEAR = r"[0-3]?\d(st|nd|rd|th|\.)?", r"(1[89]|2[01])\d\d"
# Other dates as people write them, perhaps after a weekday and before a time.
_DATE_TEXT = re.compile(
    r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?("
    rf"{_YEAR}(?P<a>[-/.年] ?)[01]?\d((?P=a)|月)[0-3]?\d日?|\d\d?/\d\d?/\d\d"
    rf"|[0-3]?\d(?P<b>[-/.] ?)[0-3]?\d(?P=b){_YEAR}|[0-3]\d(?P<c>[-.])[0-3]\d(?P=c)\d\d"
    rf"|{_DAY}[-/ ]?{_MONTH},?[-/ ]?({_YEAR}|\d\d)|{_YEAR}[-/ ]{_MONTH}([-/ ]{_DAY})?"
    rf"|{_MONTH}[-/ ]+({_DAY}(,? |[-/]))?{_YEAR}|{_MONTH} +{_DAY}(?= \d\d:)"
    rf"|[01]?\d/{_YEAR}|{_YEAR}/[01]\d|{_YEAR}[- ]?(q[1-4]|w\d\d(-\d)?)|\d{{8}}(?=t\d\d:?\d\d)"
    r")((,? +(at )?|[t:_])\d\d?[:.h]?\d\d.{0,32})?",
    re.IGNORECASE,
)
_PLACEHOLDERS = frozenset({"na", "n/a", "null", "none", "nan", "?", "-"})
EPOCH = datetime.datetime(1970, 1, 1)
UTC_EPOCH, FIRST_DAY = EPOCH.replace(tzinfo=datetime.UTC), EPOCH.date()
_since = datetime.datetime.__sub__  # pandas overrides `-` with something far slower
_MOST_CODES = 2**14  # remembered for the whole process, in 2 MiB or so
_LONGEST_REMEMBERED = 64  # characters
RECENT_CODES: dict[Any, float] = {}
FIRST_WORDS: dict[str, float] = {}  # the codes of recent words that a new feature may begin with
DATE_TYPES = (datetime.date, np.datetime64)
_CONVERT = "Convert it to a number (see `converters` in `stream.iter_csv`)"
_DECLARE = "name the feature in `nominal_attributes`"


@dataclasses.dataclass(frozen=True, slots=True)
class Clock:
    """The hidden feature that holds a date's wall-clock time, in seconds since 1970."""

    feature: Hashable
    part: int = 0  # or else one derived from it, by its role in the calendar


def canonical(value: Any) -> str:
    """Return text that equal values share, in any process."""
    if isinstance(value, str):
        return "s" + str.__str__(value)
    if type(value) is Clock:
        return f"k{value.part or ''}{canonical(value.feature)}"
    if isinstance(value, NUMBER_TYPES):
        number = as_float(value)
        whole = math.isfinite(number) and value == int(value)  # type: ignore[arg-type]
        return f"n{int(value) if whole else number!r}"  # type: ignore[arg-type]
    if isinstance(value, tuple):
        return f"t{[canonical(item) for item in value]}"
    if isinstance(value, frozenset | set):
        return f"f{sorted(map(canonical, value))}"
    if isinstance(value, dict):
        return f"m{sorted(map(canonical, value.items()))}"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = [getattr(value, each.name) for each in dataclasses.fields(value) if each.compare]
        return f"c{type(value).__name__}{canonical(tuple(fields))}"
    if isinstance(value, DATE_TYPES):
        return f"d{_exact_seconds(value)}"
    if type(value).__repr__ is object.__repr__:  # type: ignore[comparison-overlap]
        # Its hash may rest on that of text, which differs between processes.
        has_equality = any("__eq__" in vars(kind) for kind in type(value).__mro__[:-1])
        state = value.__getstate__() if has_equality else id(value)
        return f"o{type(value).__name__}{canonical(state)}"
    return f"r{value!r}"


def _spelling(value: Hashable) -> bytes:
    text = "s" + value if type(value) is str else canonical(value)
    return text.encode("utf-8", "surrogatepass")


def name_code(name: Hashable) -> int:
    """Return 32 bits on which equal names agree, in any process."""
    return zlib.crc32(_spelling(name))


def _hashed(value: Hashable) -> float:
    return float(int.from_bytes(hashlib.blake2b(_spelling(value), digest_size=6).digest()))


def _kept(recent: dict[Any, float], value: Any, code: float) -> float:
    if len(recent) >= _MOST_CODES:
        recent.clear()
    recent[value] = code
    return code


def category_code(value: Any) -> float:
    """Return any category's code, or NaN if it is missing. A hash needs no table of categories."""
    if (code := RECENT_CODES.get(value)) is not None:
        return code
    code = math.nan if is_missing(value) else _hashed(value)
    is_small = len(value) <= _LONGEST_REMEMBERED if isinstance(value, str) else type(value) is int
    return _kept(RECENT_CODES, value, code) if is_small else code


def is_placeholder(value: Any) -> bool:
    """Say whether `value` is a word that people write for a gap."""
    return isinstance(value, str) and value.strip().lower() in _PLACEHOLDERS


def label_code(label: Hashable) -> float:
    """Return a number in [0, 1) that stands for a label."""
    return _hashed(label) / 2**48


def _is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _exact_seconds(moment: datetime.date | np.datetime64) -> float:
    if isinstance(moment, np.datetime64):
        return float((moment - np.datetime64(0, "us")) / np.timedelta64(1, "s"))
    if not isinstance(moment, datetime.datetime):
        moment = datetime.datetime.combine(moment, datetime.time())
    # A naive time is read as UTC, so that the machine's zone changes nothing.
    offset = moment.utcoffset() or datetime.timedelta()
    return (moment.replace(tzinfo=None) - EPOCH - offset) / datetime.timedelta(seconds=1)


def iso_date(text: str) -> datetime.datetime | None:
    """Return the date or month that some text spells in ISO 8601's extended form, if it does."""
    text = text.strip()
    if len(text) == 7 and _ISO_MONTH.fullmatch(text):
        text += "-01"
    try:
        return datetime.datetime.fromisoformat(text) if text[4:8:3] == "--" else None
    except ValueError:
        return None


def instant_and_clock(moment: Any) -> tuple[float, float]:
    """Return a date's instant and its wall-clock time in seconds since 1970, to the microsecond."""
    if isinstance(moment, str):
        moment = iso_date(moment) or moment
    if isinstance(moment, datetime.datetime) and moment == moment:  # NaT is a datetime too
        offset = moment.utcoffset()
        seconds = _since(moment, EPOCH if offset is None else UTC_EPOCH).total_seconds()
        return seconds, (seconds + offset.total_seconds() if offset else seconds)
    if is_missing(moment):
        return math.nan, math.nan
    if not isinstance(moment, DATE_TYPES):
        raise TypeError(f"{shown(moment)} is not a date.")
    seconds = _exact_seconds(moment.astype("M8[us]") if isinstance(moment, np.generic) else moment)
    return seconds, seconds


def text_times(cells: list[Any]) -> tuple[Any, Any] | None:
    """Return the instants and wall-clock times of a column of text, if it holds ISO dates alone."""
    try:
        times = np.array(list(map(functools.cache(instant_and_clock), cells))).reshape(-1, 2)
    except TypeError:
        return None
    return times[:, 0], times[:, 1]


def _as_number(value: Any) -> float | None:
    if isinstance(value, datetime.timedelta):
        return value / datetime.timedelta(seconds=1)
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, NUMBER_TYPES):
        return as_float(value)
    return instant_and_clock(value)[0] if isinstance(value, DATE_TYPES) else None


def read_value(
    name: Hashable, value: Any, holds_words: bool | None, is_nominal: bool, takes_text: bool
) -> tuple[float, bool]:
    """Return the value as a float, NaN if missing, and whether it is a category's code.

    `holds_words` is what the feature has held so far, or None if it is new.
    """
    if is_missing(value):
        return math.nan, bool(holds_words)
    is_text = isinstance(value, str)
    if (is_text and holds_words) or (is_nominal and _is_hashable(value)):
        return category_code(value), True
    if is_placeholder(value):
        return math.nan, False
    number = _as_number(value)
    if number is not None and not math.isinf(number) and not holds_words:
        return number, False
    if is_text and takes_text and (parsed := iso_date(value)):
        return instant_and_clock(parsed)[0], False
    looks_dated = is_text and _DATE_TEXT.fullmatch(value.strip())
    looks_numeric = is_text and _NUMBER_TEXT.fullmatch(value.strip())
    if is_text and takes_text and holds_words is None and not (looks_numeric or looks_dated):
        code = category_code(value)
        return _kept(FIRST_WORDS, value, code) if value in RECENT_CODES else code, True

    found = f"Feature {shown(name)} has the value {shown(value)}"
    if is_text and not takes_text:
        raise TypeError(f"{found}, but the paper's radius rules take numbers only. {_CONVERT}.")
    if looks_dated:
        raise ValueError(
            f"{found}: text that looks like a date, but is no valid one in ISO 8601, such as "
            f"'2024-02-01 10:00'. Parse it first (see `datetime.strptime`), or {_DECLARE}."
        )
    if looks_numeric:
        raise ValueError(f"{found}: text that looks like a number. {_CONVERT}, or {_DECLARE}.")
    if is_text:
        raise ValueError(
            f"{found}, but has held numbers so far. Pass None for a missing value, or {_DECLARE}."
        )
    if number is None:
        raise TypeError(
            f"{found}, of type {type(value).__name__}. Pass a number, a date or text, and give "
            "each item of a collection a feature of its own."
        )
    if math.isinf(number):
        raise ValueError(f"{found}, which is infinite. Pass a finite number, or None if missing.")
    raise ValueError(f"{found}, but has held words so far. Pass None for those, or {_DECLARE}.")
