"""What the package adds to numba gives the results of plain Python."""

import copy
import gc
import pickle
from typing import NamedTuple

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bots_env.authoring import UsageError, helper, kernel, length, unit, weighted_sum
from bots_env.compilation.packing import Packed


class _Inner(NamedTuple):
    table: np.ndarray


class Inner(Packed, _Inner):
    pass


class _Outer(NamedTuple):
    count: int
    pair: tuple
    inner: Inner
    scale: float
    cube: np.ndarray


class Outer(Packed, _Outer):
    pass


@kernel
def read_and_write(outer):
    outer.inner.table[-1] += 1
    return outer.count, outer.pair, outer.scale, outer.cube.shape, outer.cube[1][2:][0, -1]


def make_outer():
    cube = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    return Outer(-7, (3, 4), Inner(np.zeros(2)), 0.25, cube)


def test_a_kernel_reads_and_writes_the_fields_of_a_packed_tuple():
    outer = make_outer()
    assert read_and_write(outer) == (-7, (3, 4), 0.25, (2, 3, 4), 23)
    assert read_and_write(outer._replace(count=1))[0] == 1
    assert outer.inner.table.tolist() == [0, 2]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_of_a_packed_tuple_leads_to_its_own_arrays(clone):
    outer = make_outer()
    read_and_write(outer)
    read_and_write(twin := clone(outer))
    assert (outer.inner.table[-1], twin.inner.table[-1]) == (1, 2)


def test_a_kernel_that_assigns_to_a_packed_field_is_told_why_not():
    @kernel
    def replace(outer):
        outer.cube = 0

    with pytest.raises(UsageError, match="cube cannot be replaced"):
        replace(make_outer())


def test_a_packed_array_with_gaps_is_refused():
    with pytest.raises(TypeError, match="C order"):
        read_and_write(make_outer()._replace(inner=Inner(np.zeros(4)[::2])))


def _double(values):
    for k in range(len(values)):
        values[k] *= 2


def test_a_users_loops_are_vectorised_as_numba_would_and_the_games_are_not(monkeypatch):
    def is_vectorised(module):
        monkeypatch.setattr(_double, "__module__", module)
        compiled = numba.njit(_double)
        compiled(np.zeros(3))
        return "vector.body" in compiled.inspect_llvm(compiled.signatures[0])

    modules = ("bots_env.physics.own", "mine", "bots_env.render.own")
    assert [is_vectorised(module) for module in modules] == [False, True, True]


def test_a_mistake_in_a_kernel_leaves_numbas_switches_as_they_were(monkeypatch):
    monkeypatch.setattr(numba.config, "LOOP_VECTORIZE", 1)
    monkeypatch.setattr(numba.config, "SLP_VECTORIZE", 0)
    with pytest.raises(UsageError, match="cannot be compiled"):
        length("three", 4.0)
    assert (numba.config.LOOP_VECTORIZE, numba.config.SLP_VECTORIZE) == (1, 0)


def test_a_plain_numba_function_can_call_the_helpers_and_leaves_the_collector_on():
    @numba.njit
    def direction_and_length(x, y):
        return unit(x, y), length(x, y)

    assert direction_and_length(3.0, -4.0) == ((0.6, -0.8), 5)
    assert kernel(lambda x: length(x, x))(0.0) == 0
    assert gc.isenabled()


def test_a_helper_that_cannot_be_imported_is_pickled_with_its_code():
    def make(factor):
        return helper(lambda x: factor * length(x, 0.0))

    assert pickle.loads(pickle.dumps(make(3)))(-2.0) == 6
    assert pickle.loads(pickle.dumps(length)) is length


def test_a_weighted_sum_of_an_array_with_gaps_is_refused():
    floats = np.zeros(64, np.float32)
    with pytest.raises(UsageError, match="flat and contiguous"):
        weighted_sum(floats, 2, floats[::2], np.zeros(1, np.int64), floats, 1)


@given(width=st.integers(1, 140), count=st.integers(0, 9), seed=st.integers(0, 99))
def test_a_weighted_sum_adds_its_rows_in_order(width, count, seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=10 * width + 8).astype(np.float32)
    rows, weights = width * rng.integers(1, 10, count), rng.normal(size=count).astype(np.float32)
    sums, expected = np.zeros(width + 16, np.float32), table[:width].copy()
    for row, weight in zip(rows, weights, strict=True):
        expected += weight * table[row : row + width]
    weighted_sum(sums, width, table, rows, weights, count)
    assert sums[:width].tobytes() == expected.tobytes()
    assert not sums[width + 8 :].any()
