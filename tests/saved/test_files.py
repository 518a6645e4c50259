import datetime as dt
import enum
import errno
import io
import json
import math
import os
import pickle
import uuid
import zipfile
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from river import linear_model

import river_lanol as lanol
from river_lanol import combiners, experts
from tests.learners import teach
from tests.saved.make import go_on, kinds

OSLO = ZoneInfo("Europe/Oslo")
NAMES = [
    *(True, 2, 2**70, 2.5, -0.0, 1 + 2j, "3", "é\ud800", b"\xff", ("a", (1, None)), frozenset({4})),
    *(Decimal("1.10"), Fraction(1, 3), uuid.UUID(int=5), dt.timedelta(-1, 2, 3)),
    *(dt.date(2024, 1, 1), dt.time(1, 2, 3, 4, dt.UTC), dt.datetime(2024, 1, 1, 5)),
    dt.datetime(2024, 10, 27, 2, 30, tzinfo=OSLO, fold=1),
    dt.datetime(2024, 1, 2, tzinfo=dt.timezone(dt.timedelta(hours=-5), "EST")),
    *(np.int8(6), np.uint64(2**63), np.float32(0.1), np.float64(7.5), np.str_("b")),
    *(np.datetime64("2020-01-01"), pd.Interval(0, 1.5), pd.Timedelta(5, "ns")),
    *(pd.Timestamp("2021-01-01 00:00:00.000000001"), pd.Timestamp("2021-06-01", tz=OSLO)),
]


class Size(enum.IntEnum):
    SMALL = 1


class OwnMean(experts.Mean):
    pass


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.lanol"


def reopened(model, path):
    lanol.save(model, path)
    return lanol.load(str(path))


def small_model():
    return teach(combiners.Hedge(), [({"a": 0.0, "b": 1.0}, 1.0)])


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in (members | {name: change(members[name])}).items():
            archive.writestr(member, data)


@pytest.mark.parametrize("name", kinds())
def test_every_kind_goes_on_bit_for_bit(name, path):
    model, stream = kinds()[name]
    rows = stream(model, 200)
    assert repr(reopened(model, path)) == repr(model)
    go_on(model, rows[:150])
    loaded = reopened(model, path)
    assert type(loaded) is type(model)
    assert go_on(loaded, rows[150:]) == go_on(model, rows[150:])


def test_names_and_labels_keep_their_types(path):
    for name in NAMES:
        mix = reopened(teach(combiners.Hedge(), [({name: 1.0}, 1.0)]), path)
        voter = teach(experts.Frequency(), [({}, name)])
        for kept, original in [
            (*mix.weights, name),
            (reopened(voter, path).predict_one({}), voter.predict_one({})),
        ]:
            assert (type(kept), repr(kept)) == (type(original), repr(original))


def test_infinity_and_nan_survive_in_standard_json(path):
    model = teach(combiners.Hedge(), [({(math.inf, -math.inf, math.nan): 1.0}, 1.0)])
    assert repr(*reopened(model, path).weights) == "(inf, -inf, nan)"
    with zipfile.ZipFile(path) as archive:
        json.loads(archive.read("model.json"), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "make, name",
    [
        (lambda: lanol.AggregatedRegressor([linear_model.LinearRegression()]), "LinearRegression"),
        (lambda: teach(experts.Frequency(), [({}, Size.SMALL)]), "test_files.Size"),
        (linear_model.LinearRegression, "river.linear_model"),
        (OwnMean, "OwnMean"),
    ],
)
def test_a_foreign_object_is_refused_by_name_and_pickle_takes_it(make, name, path):
    with pytest.raises(TypeError, match=f"{name}.*pickle"):
        lanol.save(make(), path)
    assert not list(path.parent.iterdir())
    assert repr(pickle.loads(pickle.dumps(make()))) == repr(make())


def test_swapped_arguments_are_refused(path):
    with pytest.raises(TypeError, match="must be an estimator"):
        lanol.save(str(path), small_model())


def test_a_failed_save_leaves_the_old_file_and_no_other(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    lanol.save(small_model(), path)
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        lanol.save(experts.Mean(), path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_saving_again_keeps_a_files_mode_and_a_link_to_it(path):
    path.touch(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    lanol.save(small_model(), link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert lanol.load(path).weights == small_model().weights


def test_a_cut_or_changed_file_is_refused_or_gives_the_same_model(path):
    lanol.save(small_model(), path)
    whole, expected = path.read_bytes(), pickle.dumps(lanol.load(path))
    for at in range(0, len(whole), 13):
        path.write_bytes(whole[:at])
        with pytest.raises(ValueError, match="damaged"):
            lanol.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            assert pickle.dumps(lanol.load(path)) == expected  # a zip has bytes that nothing reads
        except ValueError as error:
            assert path.name in str(error)


def test_a_missing_file_and_a_pickle_are_told_apart(path):
    with pytest.raises(FileNotFoundError):
        lanol.load(path)
    path.write_bytes(pickle.dumps(small_model()))
    with pytest.raises(ValueError, match=r"not written by lanol\.save"):
        lanol.load(path)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('{"version": ', '{"version": 9', "file of version 9.*Upgrade"),
        ('"format", ', '"format", 9', "format version 9.*Upgrade"),
        ("river_lanol.combiners.Hedge", "collections.Counter", "collections.Counter"),
        ("river_lanol.combiners.Hedge", f"{__name__}.OwnMean", "OwnMean"),
        ("builtins.list", "builtins.bytearray", "builtins.bytearray"),
    ],
)
def test_a_newer_file_or_an_unlisted_type_is_refused(path, old, new, message):
    lanol.save(small_model(), path)
    rewrite(path, "model.json", lambda data: data.replace(old.encode(), new.encode()))
    with pytest.raises(ValueError, match=message):
        lanol.load(path)


def test_an_array_is_never_unpickled(path):
    lanol.save(small_model(), path)
    pickled = io.BytesIO()
    np.save(pickled, np.array([None]))
    rewrite(path, "0.npy", lambda data: pickled.getvalue())
    with pytest.raises(ValueError, match="OBJECT array"):
        lanol.load(path)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="needs root")
def test_saving_again_keeps_a_files_owner(path):
    path.touch()
    os.chown(path, 1234, 5678)
    lanol.save(small_model(), path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


@pytest.mark.parametrize("name", ["absent/model.lanol", "file/model.lanol", "folder"])
def test_an_error_in_saving_names_the_path_as_it_was_given(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch(), (tmp_path / "folder").mkdir()
    with pytest.raises(OSError) as caught:
        lanol.save(small_model(), name)
    assert caught.value.filename == name and ".tmp" not in str(caught.value)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    "value",
    [
        ["fractions.Fraction", "1e999999999"],
        ["fractions.Fraction", ["decimal.Decimal", "1e999999999"], 1],
        ["builtins.range", 0, 10**30, 1],
        ["builtins.list", ["array", 0], ["array", 0]],
    ],
)
def test_a_few_bytes_cannot_stand_for_endless_work(path, value):
    lanol.save(small_model(), path)
    rewrite(path, "model.json", lambda data: json.dumps({"version": 1, "model": value}))
    with pytest.raises(ValueError, match="damaged"):
        lanol.load(path)


def test_a_long_range_is_saved_as_its_numbers(path):
    model = lanol.NetForestRegressor(nominal_attributes=range(70_000))
    assert list(reopened(model, path).nominal_attributes) == list(range(70_000))


def test_compressed_arrays_are_refused_unread(path):
    lanol.save(small_model(), path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("99.npy", bytes(10**6))
    with pytest.raises(ValueError, match="compressed"):
        lanol.load(path)


@pytest.mark.parametrize("shape", [(10**15,), (-1,), (1,)])
def test_a_false_shape_is_refused(path, shape):
    lanol.save(small_model(), path)
    false = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(false, header)
    rewrite(path, "0.npy", lambda data: false.getvalue() + bytes(16))
    with pytest.raises(ValueError, match="2 values has the shape"):
        lanol.load(path)
