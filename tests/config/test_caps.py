"""A cap that becomes stricter in a config file amends a frozen study, once."""

import json
from pathlib import Path

import pytest

import inforsi
from inforsi.eval.loopback import ModelServer, RawResponse
from inforsi.eval.scripted import PLANTED_TASK, ScriptedTeam
from inforsi.ledger import LedgerWriter, records
from inforsi.pipeline.runner.recovery import resolve_config
from tests.recovery.support import invoke_cli
from tests.study.running import StudyRun

MODEL_OVERRIDES = (
    "model=compatible",
    "model.name=scripted",
    "model.price.input=1",
    "model.price.output=1",
)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("conf/study").mkdir(parents=True)


def write_study_file(text):
    Path("conf/study/mine.yaml").write_text(f"task: {PLANTED_TASK}\n{text}\n")


def configure_study(text, *overrides):
    write_study_file(text)
    return inforsi.configure(
        "study=mine", *MODEL_OVERRIDES, "model.base_url=http://127.0.0.1/v1", *overrides
    )


def freeze_config(ledger, config, **dump_options):
    ledger.append(
        records.Frozen(
            id="id",
            seed=1,
            config=config.model_dump(mode="json", **dump_options),
            typed=tuple(config.typed),
            task={},
            task_is_bundled=False,
            prompt_hashes={},
            environment={},
            inforsi_version="0",
        )
    )


# Each invocation is (the file's value, the override, the expected cap). The first freezes.
SEQUENCES = {
    "added": [(None, None, None), (1, None, 1), (1, None, 1), (None, None, 1)],
    "looser": [(2, None, 2), (3, None, 2), (3, 9, 9), (3, None, 9)],
    "raised by override": [(4, None, 4), (2, None, 2), (2, 9, 9), (2, None, 9), (4, None, 4)],
    "overridden at freeze": [(2, 9, 9), (2, None, 9), (3, None, 3)],
    "overridden and edited": [(4, None, 4), (2, 9, 9), (2, None, 9), (2, "null", None)],
}


@pytest.mark.parametrize(
    ("key", "name"),
    [*(("max_cost", name) for name in SEQUENCES), ("max_tokens", "looser"), ("runs", "looser")]
    + [(key, "raised by override") for key in ("max_tokens", "runs")],
)
def test_file_cap_amends_study_only_if_changed_and_stricter(tmp_path, key, name):
    with LedgerWriter(tmp_path / "study") as ledger:
        caps = []
        for file_value, override_value, expected_cap in SEQUENCES[name]:
            overrides = [f"{key}={override_value}"] if override_value else []
            config = configure_study(f"{key}: {json.dumps(file_value)}", *overrides)
            if not caps:
                freeze_config(ledger, config)
            assert getattr(resolve_config(ledger, config), key) == expected_cap
            caps.append(expected_cap)
        assert [amendment.changes for amendment in ledger.history.get_all(records.Amendment)] == [
            {key: cap} for index, cap in enumerate(caps) if index and cap != caps[index - 1]
        ]
        assert bool(ledger.history.get_all(records.Notice)) == (name in ("added", "looser"))


def test_study_without_stored_file_caps_keeps_overrides_and_applies_new_caps(tmp_path):
    with LedgerWriter(tmp_path / "study") as ledger:
        freeze_config(ledger, configure_study("", "runs=25"), exclude={"overridden_caps"})
        ledger.append(records.Amendment(changes={"max_tokens": None}))
        config = resolve_config(ledger, configure_study("max_cost: 0.1"))
    assert (config.runs, config.max_tokens, config.max_cost) == (25, None, 0.1)


def test_caps_of_different_study_file_do_not_amend(tmp_path):
    with LedgerWriter(tmp_path / "study") as ledger:
        freeze_config(ledger, configure_study("runs: 25"))
        config = inforsi.configure(
            f"task={PLANTED_TASK}", *MODEL_OVERRIDES, "model.base_url=http://127.0.0.1"
        )
        assert resolve_config(ledger, config).runs == 25


@pytest.mark.bubblewrap
@pytest.mark.parametrize("sweep_arguments", [(), ("-m", "seed=1")])
def test_cost_cap_added_to_file_stops_resumed_study(sweep_arguments):
    with ModelServer(ScriptedTeam()) as server:
        overrides = (
            *MODEL_OVERRIDES,
            f"model.base_url={server.base_url}",
            "sandbox=local",
            "researchers=1",
        )
        arguments = ("run", "study=mine", *overrides, *sweep_arguments)
        write_study_file("runs: 2")
        assert invoke_cli(*arguments, "until=round_zero")[0] == 0
        request_count = len(server.requests)
        write_study_file("runs: 2\nmax_cost: 0.000001")
        exit_code, output = invoke_cli(*arguments)
    assert exit_code == 1 and "reaches max_cost=1e-06" in output
    assert len(server.requests) == request_count


@pytest.mark.bubblewrap
def test_token_estimate_includes_tool_schemas(tmp_path):
    def reply_without_usage(request):
        return RawResponse(200, {}, {"choices": [{"message": ScriptedTeam()(request)}]})

    run = StudyRun(reply_without_usage, tmp_path, "researchers=1", "max_tokens=1")
    (request,) = run.requests
    request_size = len(json.dumps([request["tools"], request["messages"]], ensure_ascii=False))
    assert run.history.usage.counted_tokens >= request_size // 4
