import pytest

from inforsi.ledger.records import RunResult
from inforsi.pipeline.state.protocol_results import _has_unequal_cpu


@pytest.mark.parametrize(
    ("candidate", "cell", "expected"),
    [
        ((108, 38), (107, 83), True),
        ((108, 100), (107, 104), False),
        ((108, 107), (20, 19), False),
        ((0.1, 0.05), (0.1, 0.09), False),
    ],
)
def test_unequal_cpu_requires_similar_wall_time_and_different_cpu_time(candidate, cell, expected):
    runs = (
        RunResult(run="r", outcome="valid", wall_seconds=wall, cpu_seconds=cpu)
        for wall, cpu in (candidate, cell)
    )
    assert _has_unequal_cpu(*runs) is expected
