import json
import shutil

import pytest
from typesafe_sdk._schemas.models import SystemOneRequest

from inforsi.eval.loopback import ModelServer, RawResponse
from tests.audit.support import (
    build_jev_judge,
    build_judge_overrides,
    build_model_judge,
    get_fixture_probability,
    get_passing_probability,
    invoke_cli,
    parse_questions,
    run_audit,
)

pytestmark = pytest.mark.bubblewrap

# 15 entries by 5 ideas, 3 assigned, 12 valid twice, and 27 + 44 pairs of which 12 are in both.
QUESTION_COUNT = 75 + 3 + 24 + 59


def audit_with_model_judge(study, judge, *arguments):
    with ModelServer(judge) as server:
        return run_audit(study, *build_judge_overrides(server), *arguments)["studies"][
            0
        ], server.requests


def test_unassigned_idea_passes_question_1_and_fails_question_3(study):
    study_report, (request,) = audit_with_model_judge(
        study, build_model_judge(get_fixture_probability)
    )
    passed = [result["passed"] for result in study_report["questions"].values()]
    assert passed == [True, True, False, True, True, None]
    assert study_report["verdict"] == "fail"
    assert study_report["questions"]["1"]["coverage"]["K1"] == [
        "e-researcher-1-5",
        "e-researcher-3-7",
    ]
    discussion = study_report["questions"]["6"]
    assert (discussion["before"]["ideas_covered"], discussion["after"]["ideas_covered"]) == (
        [],
        ["K1"],
    )
    assert len(study_report["probabilities"]) == len(parse_questions(request)) == QUESTION_COUNT
    text = request["messages"][1]["content"]
    assert all(text.count(entry["body"]) == 1 for entry in study_report["entries"])
    assert "researcher-" not in text
    assert json.loads((study / "audit/audit.json").read_bytes())["studies"] == [study_report]
    assert "not calibrated" in (study / "audit/audit.txt").read_text(encoding="utf-8")


def test_answers_are_cached_per_judge(study):
    first, _ = audit_with_model_judge(study, build_model_judge(get_passing_probability))
    assert audit_with_model_judge(study, build_model_judge(get_fixture_probability)) == (first, [])
    other, requests = audit_with_model_judge(
        study, build_model_judge(get_fixture_probability), "judge.name=other"
    )
    assert (first["verdict"], other["verdict"], len(requests)) == ("pass", "fail", 1)


def test_small_batches_request_each_question_once(study):
    study_report, requests = audit_with_model_judge(
        study, build_model_judge(get_fixture_probability), "request_characters=6000"
    )
    assert len(requests) > 1
    assert (
        sum(len(parse_questions(request)) for request in requests)
        == len(study_report["probabilities"])
        == QUESTION_COUNT
    )
    assert all(
        sum(len(message["content"]) for message in request["messages"]) < 6000
        for request in requests
    )
    assert study_report["questions"]["1"]["coverage"]["K1"] == [
        "e-researcher-1-5",
        "e-researcher-3-7",
    ]


@pytest.mark.parametrize("value", [1.7, -0.1, "0.9", True, float("nan")])
def test_invalid_probability_rejects_entire_reply(study, value):
    study_report, requests = audit_with_model_judge(
        study,
        build_model_judge(
            get_passing_probability, lambda answers: [*answers[1:], answers[0] | {"p": value}]
        ),
    )
    assert (study_report["verdict"], study_report["probabilities"], len(requests)) == (
        "not judged",
        None,
        2,
    )
    assert "not a probability in [0, 1]" in study_report["not_judged"]
    assert not (study / "audit/answers").exists()


def test_only_missing_answers_are_requested_again(study):
    study_report, _ = audit_with_model_judge(
        study, build_model_judge(get_passing_probability, lambda answers: answers[2:])
    )
    assert "no probability for 2 questions" in study_report["not_judged"]
    study_report, (request,) = audit_with_model_judge(
        study, build_model_judge(get_passing_probability)
    )
    assert (study_report["verdict"], len(parse_questions(request))) == ("pass", 2)


def test_reply_without_tool_call_leaves_study_unjudged(study):
    study_report, _ = audit_with_model_judge(study, lambda request: {"content": "All fine."})
    assert study_report["verdict"] == "not judged"


def test_audit_without_judge_runs_checks_and_does_not_pass(study):
    (study_report,) = run_audit(study)["studies"]
    assert (study_report["verdict"], study_report["probabilities"]) == ("not judged", None)
    assert "TYPESAFE_API_KEY" in study_report["not_judged"]
    assert all(check["passed"] for check in study_report["checks"].values())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["judge=jev"], "TYPESAFE_API_KEY"),
        (["judge=compatible", "judge.name=x"], "judge.base_url"),
        (["judge=compatible", "judge.nmae=x"], "judge.name?"),
        (["judge.nmae=x"], "judge.nmae: unknown key"),
        (["runs=3"], "runs is not a directory"),
    ],
)
def test_invalid_override_error_names_key(study, arguments, cause):
    result = invoke_cli("audit", study, *arguments)
    assert result.exit_code and cause in result.output


def test_audit_rejects_duplicate_study(study):
    result = invoke_cli("audit", study, shutil.copytree(study, study.with_name("copy")))
    assert "are the same study" in result.output


def audit_with_jev(study, judge, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", "made-up-key")
    with ModelServer(judge) as server:
        monkeypatch.setenv("TYPESAFE_BASE_URL", server.base_url.removesuffix("/v1"))
        return run_audit(study)["studies"][0], server


def test_jev_requests_match_sdk_schema_and_version_is_recorded(study, monkeypatch):
    study_report, server = audit_with_jev(study, build_jev_judge(0.5), monkeypatch)
    assert {metadata.path for metadata in server.request_metadata} == {"/v1/systemone"}
    parsed = [SystemOneRequest.model_validate(request) for request in server.requests]
    assert sum(len(request.questions) for request in parsed) == QUESTION_COUNT
    assert server.requests[0]["state"]["entry"]["body"] == study_report["entries"][0]["body"]
    assert study_report["judge"]["versions"] == ["jev-0.0.1"]
    assert study_report["questions"]["1"]["passed"] is False, "0.5 is not above 0.5"
    assert audit_with_jev(study, build_jev_judge(0.9), monkeypatch)[1].requests == []


@pytest.mark.parametrize(
    ("judge", "cause"),
    [
        (build_jev_judge(1.7), "1.7"),
        (lambda _: RawResponse(401, {}, {"error": "made-up-key is wrong"}), "401"),
    ],
)
def test_jev_errors_are_reported_without_api_key(study, monkeypatch, judge, cause):
    study_report, _ = audit_with_jev(study, judge, monkeypatch)
    assert study_report["verdict"] == "not judged" and cause in study_report["not_judged"]
    assert "made-up-key" not in json.dumps(study_report)
