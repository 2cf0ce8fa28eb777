"""A DuckDB query decides whether a step's target runs, and the runner's backends are injected."""

from threading import Event

import pytest

import inforsi
from inforsi.eval.loopback import ModelServer
from inforsi.eval.scripted import ScriptedTeam
from inforsi.ledger import LedgerWriter
from inforsi.ledger.records import Skip, StageClosed
from inforsi.pipeline.providers import open_provider
from inforsi.pipeline.runner.backends import Backends, open_frozen_sandbox
from inforsi.pipeline.runner.targets import build_target, run_targets
from inforsi.pipeline.workflow.steps import CloseStage
from tests.study.running import build_overrides


def test_run_targets_skips_steps_recorded_in_duckdb(tmp_path):
    steps = [CloseStage(name=f"{stage}-close", round=0, stage=stage) for stage in "abc"]
    executed = []
    with LedgerWriter(tmp_path) as ledger:
        ledger.append(StageClosed(key="a"), Skip(key="b-close", reason="not needed"))
        ledger.history = inforsi.History()
        run_targets(
            [build_target(step, ledger, lambda step=step: executed.append(step)) for step in steps],
            1,
        )
    assert executed == steps[2:]


@pytest.mark.bubblewrap
def test_run_study_uses_injected_backends(tmp_path):
    used = set()

    def record_use(factory):
        return lambda *arguments: used.add(factory) or factory(*arguments)

    factories = (LedgerWriter, open_frozen_sandbox, open_provider)
    with ModelServer(ScriptedTeam()) as server:
        overrides = build_overrides(server, tmp_path, "researchers=1", "until=round_zero")
        backends = Backends(*map(record_use, factories))
        result = inforsi.run_study(tmp_path, inforsi.configure(*overrides), Event(), (), backends)
    assert (result.state, used) == ("reached_until", set(factories))
