import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inforsi.pipeline.evaluation.answer_structure import find_structure_difference

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda children: st.lists(children) | st.dictionaries(st.text(), children),
    max_leaves=10,
)


@given(JSON_VALUES)
def test_structure_matches_itself_and_differs_from_enclosing_list(value):
    artifact = json.dumps(value).encode()
    assert find_structure_difference(artifact, artifact) is None
    assert find_structure_difference(b"[%b]" % artifact, artifact) is not None


@pytest.mark.parametrize(
    ("artifact", "expected"),
    [
        (b'{"xs": [5, 2.5], "n": 9}', None),
        (b'{"xs": [0.5], "n": 2}', "answer['xs'] has 1 items, not 2"),
        (b'{"xs": [0.5, null], "n": 2}', "answer['xs'][1] is null, not a floating-point number"),
        (b'{"xs": [0.5, 1], "n": 2.0}', "answer['n'] is a floating-point number, not an integer"),
        (b'{"xs": [0.5, 1.5]}', "answer lacks the key 'n'"),
    ],
)
def test_structure_difference_reports_first_mismatch(artifact, expected):
    assert find_structure_difference(artifact, b'{"xs": [0.5, 1.5], "n": 2}') == expected
