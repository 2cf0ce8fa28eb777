"""Calls between an imported evaluator and its candidate."""

import pickle
from collections import Counter, defaultdict, deque, namedtuple
from contextlib import suppress
from fractions import Fraction
from http import HTTPStatus
from multiprocessing import Pipe
from threading import Thread

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from inforsi.tasks.importers.runtime import values
from inforsi.tasks.importers.runtime.channel import Channel, PeerDisconnectedError

Point = namedtuple("Point", "x y")
hashable_values = (
    st.none() | st.integers() | st.text() | st.binary() | st.fractions() | st.booleans()
)
data_values = st.recursive(
    hashable_values | st.floats(allow_nan=False) | st.complex_numbers(allow_nan=False),
    lambda parts: (
        st.lists(parts)
        | st.tuples(parts, parts)
        | st.dictionaries(hashable_values, parts)
        | st.sets(hashable_values)
    ),
    max_leaves=10,
)


def round_trip_value(value):
    return values.decode_value(values.encode_value(value, pytest.fail), pytest.fail)


@given(data_values)
def test_round_trip_preserves_data(value):
    assert round_trip_value(value) == value


@given(arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)))
def test_round_trip_preserves_array_dtype_shape_and_bytes(array):
    copy = round_trip_value(array.T)
    assert (copy.dtype, copy.shape, copy.tobytes()) == (
        array.dtype,
        array.T.shape,
        array.T.tobytes(),
    )


@pytest.mark.parametrize(
    "value",
    [numpy.float32(1.5), HTTPStatus.OK, Point(1, Fraction(1, 3)), Counter("aab"), deque([1], 2)],
)
def test_round_trip_preserves_common_types(value):
    assert repr(round_trip_value(value)) == repr(value)


def test_decode_rejects_global_references():
    with pytest.raises(pickle.UnpicklingError, match=r"may not name builtins\.print"):
        values.decode_value(pickle.dumps(print), pytest.fail)


@pytest.fixture
def create_proxy():
    """Return a function that creates the evaluator's proxy for a candidate's object."""
    evaluator_connection, candidate_connection = Pipe()
    candidate = Channel(candidate_connection, restricted=False)

    def serve_requests():
        with candidate_connection, suppress(PeerDisconnectedError):
            candidate.wait_for_reply(None)

    def export_object(value):
        candidate.send_message("returned", -1, (value, []))
        thread.start()
        return Channel(evaluator_connection, restricted=True).wait_for_reply(-1)

    thread = Thread(target=serve_requests)
    yield export_object
    evaluator_connection.close()
    thread.join()


def test_callback_runs_in_evaluator(create_proxy):
    calls = []
    minimise = create_proxy(
        lambda objective, attempt_count: min(range(attempt_count), key=objective)
    )
    assert minimise(lambda x: calls.append(x) or abs(x - 2), attempt_count=4) == 2
    assert calls == [0, 1, 2, 3]


def test_proxy_forwards_classes_generators_and_exceptions(create_proxy):
    class Stack:
        def __init__(self, *items):
            self.items = list(items)

        def pop_items(self):
            while True:
                yield self.items.pop()

    stack = create_proxy(Stack)(1, 2)
    assert not hasattr(stack, "absent")
    items = stack.pop_items()
    assert [next(items), next(items), stack.items] == [2, 1, []]
    with pytest.raises(IndexError, match="empty list"):
        next(items)


def test_argument_mutations_propagate_to_evaluator(create_proxy):
    items, array, table = [2, 1], numpy.array([4, 3]), defaultdict(list)
    create_proxy(lambda a, b, c: (a.sort(), b.sort(), c["k"].append(1)))(items, array, c=table)
    assert (items, array.tolist(), table) == ([1, 2], [3, 4], {"k": [1]})


def test_callback_proxy_hides_evaluator_globals(create_proxy):
    with pytest.raises(AttributeError, match="does not offer '__globals__'"):
        create_proxy(lambda callback: callback.__globals__)(lambda: None)
