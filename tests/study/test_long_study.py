import pytest

from inforsi.eval.loopback import calling
from inforsi.eval.scripted import ScriptedTeam
from tests.study.running import StudyRun

pytestmark = pytest.mark.bubblewrap


def test_material_size_is_bounded_and_old_rounds_are_queryable(tmp_path):
    class QueryingTeam(ScriptedTeam):
        def handle_propose(self, request):
            if request.round == 50 and request.turn == 0:
                return calling(("query", {"text": "r2"}), ("query", {"text": "FINDING r3-analyse"}))
            return super().handle_propose(request)

    team = QueryingTeam(lambda round, member: {"gain": str(round)})
    study = StudyRun(team, tmp_path, "researchers=1", "runs=51", "confirm_runs=0")
    early_material, late_material = (
        study.get_material_text(f"r{round}-propose-researcher-1-1") for round in (5, 50)
    )
    assert len(late_material) <= 2 * len(early_material)
    assert "return 1.0 + (49)\n" in late_material
    assert "The idea of r2-propose" not in late_material
    round_text, search_text = (answer.text for answer in study.answers if answer.tool == "query")
    assert "The idea of r2-propose" in round_text
    assert search_text.startswith("r3: ")


def test_small_context_compacts_board_earlier(tmp_path):
    overrides = "runs=9", "evidence_share=0", "confirm_runs=0", "model.context_tokens=8000"
    study = StudyRun(ScriptedTeam(), tmp_path, *overrides)
    assert study.result.state == "finished"
    assert (
        max(len(study.get_material_text(call).encode()) for call in study.materials)
        <= 8000 * 0.6 * 3 + 100
    )
    assert "Earlier rounds in brief" in study.get_material_text("r4-analyse-researcher-1-1")
