"""Each check that needs no judge detects an external modification of the ledger."""

import json

import duckdb
import pytest

from tests.audit.support import run_audit

pytestmark = pytest.mark.bubblewrap


def modify_record(study, kind, key, edit):
    with duckdb.connect(study / "ledger.duckdb") as ledger:
        where = "WHERE kind = $kind AND key = $key"
        parameters = {"kind": kind, "key": key}
        if not edit:
            ledger.execute(f"DELETE FROM records {where}", parameters)
            return
        record = json.loads(
            ledger.execute(f"SELECT body FROM records {where}", parameters).fetchone()[0]
        )
        edit(record)
        ledger.execute(
            f"UPDATE records SET body = $b {where}", parameters | {"b": json.dumps(record)}
        )


def build_replace_edit(old, new=""):
    def replace_text(material):
        for block in material["blocks"]:
            block["text"] = block["text"].replace(old, new)

    return replace_text


def build_append_edit(label, text):
    return lambda material: material["blocks"].append({"label": label, "text": text})


def leak_peer_draft(material):
    """Simulate a repeated call whose material includes a peer's unpublished draft."""
    material["seq"] = 10**6
    material["blocks"][-1]["text"] += (
        "从哪里开始看：看把圆心摆成方格时，多出来的圆该放进哪个空隙。\n\n"
        "为什么值得走：方格和容器的形状一致，是比环更自然的手摆起点。"
    )


DRAFT_CALL, CLAIM_CALL = "r0-draft-researcher-1-1", "r0-claim-researcher-3-1"
FAULTS = [
    ("material", DRAFT_CALL, None, "has no stored material"),
    ("material", DRAFT_CALL, build_replace_edit("no two overlap"), "lacks the task's description"),
    ("material", DRAFT_CALL, build_replace_edit("def run_packing"), "lacks the baseline's code"),
    ("material", DRAFT_CALL, build_replace_edit("0.9597", "0.9"), "lacks the baseline's score"),
    ("material", DRAFT_CALL, build_append_edit("entries", "# Entries"), "shows entries"),
    (
        "material",
        DRAFT_CALL,
        leak_peer_draft,
        "shows the unpublished submission of r0-draft-researcher-3",
    ),
    (
        "material",
        CLAIM_CALL,
        build_replace_edit(" by researcher-2"),
        "lacks e-researcher-2-2 with its author",
    ),
    (
        "material",
        CLAIM_CALL,
        build_replace_edit("看了全部九条"),
        "lacks the discussion r0-discussion1-researcher-2",
    ),
    ("material", CLAIM_CALL, build_replace_edit("Withdrew"), "e-researcher-2-1 is withdrawn"),
    (
        "assignment",
        "r0-assign",
        lambda record: record["output"]["entries"].update({"researcher-1": "e-researcher-1-5"}),
        "give another assignment",
    ),
    (
        "assignment",
        "r0-assign",
        lambda record: record["inputs"]["choices"]["researcher-1"].pop(),
        "not the claims",
    ),
    ("run_started", "base-1", None, "has a result and no charge"),
]


@pytest.mark.parametrize(("kind", "key", "edit", "problem"), FAULTS, ids=[f[-1] for f in FAULTS])
def test_modified_ledger_fails_audit(study, kind, key, edit, problem):
    modify_record(study, kind, key, edit)
    (study_report,) = run_audit(study)["studies"]
    assert study_report["verdict"] == "fail"
    assert problem in " ".join(
        message for check in study_report["checks"].values() for message in check["problems"]
    )
