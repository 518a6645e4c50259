"""The built-in functions that kernels get in place of Numba's."""

import itertools
import math

import pytest

from river_lanol._runtime.compiling import entry, kernel


@entry
def fold_range(start, stop, step):
    code = 0
    for i in range(start, stop, step):
        code = 7 * code + i + 10
    for i in range(start, stop):
        for j in range(i):
            code += j + 1
    return code


@entry
def extremes(a, b):
    return min(a, b), max(a, b), int(max(0.0, a) - 2.5)


@kernel
def halved(whole: int, real: float):
    return whole >> 1, real / 2


@entry
def halves(a):
    return halved(a, a)


def test_a_loop_takes_the_steps_of_pythons():
    for case in itertools.product(range(-3, 4), range(-3, 4), (-2, -1, 1, 3)):
        assert fold_range(*case) == fold_range.py_func(*case)


@pytest.mark.parametrize("pair", list(itertools.product([-1.5, 2, math.nan], repeat=2)))
def test_min_max_and_int_are_pythons_also_for_nan(pair):
    assert extremes(*pair) == pytest.approx(extremes.py_func(*pair), nan_ok=True)


def test_a_kernel_takes_a_whole_number_as_either_kind():
    assert halves(2**40 + 1) == (2**39, 2**39 + 0.5)


@kernel
def mix_then_halve(number):
    value = number + 1
    is_odd = value % 2
    value = value / 2
    return is_odd if value else -1


@entry
def is_next_odd(number):
    return mix_then_halve(number)


def test_a_variable_of_a_users_kernel_may_change_its_type():
    assert is_next_odd(2**60) == 1
