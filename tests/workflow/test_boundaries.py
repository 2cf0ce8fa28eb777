"""Boundary cases of the budget, visibility and recovery, on records built in memory."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

import inforsi
from inforsi.ledger import History, Ledger, LedgerWriter, records
from inforsi.ledger.locks import lock_ledger_files
from inforsi.pipeline.members.materials.view import View
from inforsi.pipeline.runner.recovery import resolve_config
from inforsi.pipeline.state.budget import count_evidence_runs, get_cap_reason
from inforsi.pipeline.workflow.steps import MemberStep
from tests.workflow.test_next_step import CONFIG, FROZEN, REGISTERED

CALL_FIELDS = {"duty": "earlier", "call": "earlier-1", "member": "researcher-1"}
STEP = MemberStep(
    name="r1-propose-researcher-1",
    round=1,
    member="researcher-1",
    phase="propose",
    stage="r1-propose",
)


def build_usage(cost):
    counts = {"input_tokens": 60, "cached_tokens": 0, "output_tokens": 40, "characters": 0}
    return records.Usage(model="m", cost=cost, **counts, **CALL_FIELDS)


def build_run(run_key, purpose):
    return [
        REGISTERED.model_copy(
            update={"key": f"{run_key}-1", "run_key": run_key, "purpose": purpose}
        ),
        records.RunStarted(key=f"{run_key}-1"),
        records.RunResult(key=run_key, run=f"{run_key}-1", outcome="valid", score=1.0),
    ]


@pytest.mark.parametrize(
    ("caps", "cost", "is_reached"),
    [
        ({"max_tokens": 100}, 1, True),
        ({"max_tokens": 101}, 1, False),
        ({"max_cost": 1}, 1, True),
        ({"max_cost": 1.01}, 1, False),
        ({"max_cost": 9}, None, True),
    ],
)
def test_cap_is_reached_at_limit_or_on_unknown_cost(caps, cost, is_reached):
    reason = get_cap_reason(History([build_usage(cost)]), CONFIG.model_copy(update=caps))
    assert bool(reason) == is_reached


def test_cells_and_diagnostics_consume_evidence_budget():
    runs = build_run("a", records.Purpose.CELL) + build_run("b", records.Purpose.DIAGNOSTIC)
    assert count_evidence_runs(History(runs), CONFIG.model_copy(update={"runs": 10})) == 3


def test_view_hides_confirmation_runs():
    runs = build_run("a", records.Purpose.CANDIDATE) + build_run("b", records.Purpose.CONFIRM)
    view = View(History(runs), STEP)
    assert view.get_run("a") and not view.get_run("b") and not view.get_run("b-1")


def test_view_hides_notes_of_other_members():
    notes = [
        records.Note(text=member, **CALL_FIELDS | {"member": member})
        for member in ("researcher-1", "researcher-2")
    ]
    assert [note.text for note in View(History(notes), STEP).notes] == ["researcher-1"]


def test_view_hides_advice_added_after_stage_opened():
    history = History(
        [
            FROZEN,
            records.Amendment(seq=2, changes={"advice": "early"}),
            records.StageOpened(seq=3, key="r1-propose", phase="propose", members=()),
            records.Amendment(seq=4, changes={"advice": "late"}),
        ]
    )
    assert View(history, STEP).advice == ["early"]


def test_resolve_config_rejects_cost_cap_without_price(tmp_path):
    overrides = ("study=packing26", "model=compatible", "model.name=unpriced")
    overrides += ("model.base_url=http://127.0.0.1/v1",)
    config = inforsi.configure(*overrides)
    with LedgerWriter(tmp_path) as ledger:
        ledger.append(FROZEN.model_copy(update={"config": config.model_dump(mode="json")}))
        with pytest.raises(inforsi.Stopped, match="no price is known"):
            resolve_config(ledger, inforsi.configure(*overrides, "max_cost=1"))
        assert not ledger.history.get_all(records.Amendment)


def test_ledger_open_blocks_while_files_are_locked(tmp_path):
    LedgerWriter(tmp_path).close()
    with ThreadPoolExecutor(1) as pool:
        with lock_ledger_files(tmp_path, changing=True):
            future = pool.submit(Ledger.open, tmp_path)
            assert not wait([future], timeout=0.5).done
        future.result().close()
