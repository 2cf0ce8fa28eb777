import pytest

from inforsi.eval.recovery.study_process import open_study_process
from tests.recovery.support import SMALL_STUDY_OVERRIDES, assert_run_succeeds


@pytest.fixture
def study():
    """A small study whose baseline run has completed."""
    with open_study_process("sandbox=local", *SMALL_STUDY_OVERRIDES, baseline_seconds=0) as study:
        assert_run_succeeds(study, "until=baseline")
        yield study
