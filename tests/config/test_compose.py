import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir
from hydra.errors import MissingConfigException

from inforsi import Stopped, configure
from inforsi.eval.scripted import PLANTED_TASK
from inforsi.pipeline.config.directories import BUNDLED_CONF_DIRECTORY
from inforsi.pipeline.config.loader import get_config_loader
from inforsi.pipeline.members.materials.prompts import Prompts
from inforsi.pipeline.runner.launch import print_name_conflicts

STUDY_YAML = "task: 我的 task\nadvice: 先试对称, 再试别的\nruns: 5\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "my 文件, ${x}").mkdir()
    monkeypatch.chdir(tmp_path / "my 文件, ${x}")


def write_conf_file(name, text, encoding="utf-8", newline="\n"):
    path = Path("conf", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding=encoding, newline=newline)


@pytest.mark.parametrize("header", ["", "# @package _global_\n"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_user_study_accepts_bom_crlf_and_missing_package_line(header, encoding, newline):
    write_conf_file("study/我的 study.yaml", header + STUDY_YAML, encoding, newline)
    config = configure("study=我的 study")
    assert (config.name, config.task, config.runs) == ("我的 study-none", "我的 task", 5)
    assert config.advice == "先试对称, 再试别的"


def test_study_extending_bundled_study_gets_its_own_name():
    write_conf_file("study/mine.yaml", "defaults: [thomson]\nmodel: glm\nsandbox: local\nruns: 4\n")
    config = configure("study=mine")
    assert (config.name, config.task, config.runs) == ("mine-glm", "thomson", 4)
    assert (config.model.name, config.sandbox.kind) == ("glm-5.3", "local")
    assert configure("study=mine", "model=none").name == "mine-none"


@pytest.mark.parametrize(
    "text",
    [
        "name: m\nbase_url: http://127.0.0.1:1/v1\n",
        "model:\n  name: m\n  base_url: http://127.0.0.1:1/v1\n",
        "defaults: [glm]\nname: m\n",
    ],
)
def test_user_model_preset_applies_to_team_and_member(text):
    write_conf_file("model/lab.yaml", text, "utf-8-sig")
    config = configure("study=packing26", "model=lab")
    assert (config.name, config.model.name, config.sandbox.kind) == ("packing26-lab", "m", "docker")
    assert config.max_tokens
    mixed_config = configure("study=packing26", "model=glm", "members.experimenter=lab")
    assert mixed_config.get_model_settings("experimenter").name == "m"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task: x\nrnus: 3\n", r"study=mine.*rnus: unknown key. Did you mean runs\?"),
        ("task: x\nmodel: {nmae: m}\n", "model.nmae: unknown key"),
        ("task: x\nruns: many\n", "runs: Input should be a valid integer"),
        ("task: x\nmodel: [a]\n", "(?s)study/mine.*Cannot merge"),
        ("task: x\nmodel: null\n", "model"),
        ("task: x\nruns: 1\nruns: 2\n", "(?s)mine.yaml.*duplicate key runs"),
        ("task: x\n\truns: 1\n", "(?s)mine.yaml.*line 2"),
        ("task=x\n", "mine.yaml must hold lines of the form"),
        ("task：x\n", "mine.yaml must hold lines of the form"),
        ("- task\n", "mine.yaml must hold lines of the form"),
        ("", "Say what to work on"),
        ("task: x\nadvice: use ${x}\n", "advice: Interpolation key 'x' not found"),
        ("task: x\nmodel: {request: {key: '${oc.env:TRIAL_KEY}'}}\n", "uses oc.env"),
    ],
)
def test_invalid_study_file_error_names_cause(text, message):
    write_conf_file("study/mine.yaml", text)
    with pytest.raises(Stopped, match=message):
        configure("study=mine")


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_non_utf8_study_file_is_rejected(encoding):
    write_conf_file("study/mine.yaml", STUDY_YAML, encoding)
    with pytest.raises(Stopped, match=r"mine\.yaml is not UTF-8"):
        configure("study=mine")


@pytest.mark.parametrize("name", ["mine.yml", "mine.yaml.txt"])
def test_wrong_file_suffix_error_suggests_rename(name):
    write_conf_file(f"study/{name}", STUDY_YAML)
    with pytest.raises(Stopped, match=f"Rename conf/study/{name} to mine.yaml"):
        configure("study=mine")


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("Runs=3", "Did you mean runs"),
        ("+rnus=3", "Did you mean runs"),
        ("--runs=3", "Leave out the dashes"),
        ("runs＝3", "full-width"),
        ("", "not of the form key=value"),
        ("runs=0", "runs: Input should be greater"),
        ("~runs", "runs: Input should be a valid integer"),
        ("~model", "model needs a value"),
        ("~model.request.stream", "does not exist"),
        ("seed=1,2", "Add -m"),
        ("seed=range(1,3)", "Add -m"),
        ("model=glm,none", "Add -m"),
        ("model.name=a,b", "Add -m"),
        ("model=gml", "Choose from: compatible"),
        ("model=compatible", "Give model.name="),
        ("task_settings.label=中文", "Quote text twice"),
        ("model.request.key=${oc.env:HOME}", "uses oc.env"),
        ("hydra.run.dir=x", "a key of sweeps"),
    ],
)
def test_invalid_override_error_names_cause(argument, message):
    with pytest.raises(Stopped, match=message):
        configure("study=packing26", argument)


def test_concurrent_configure_calls_leave_calling_hydra_app_intact(tmp_path):
    write_conf_file("study/mine.yaml", "task: thomson\n")
    (tmp_path / "config.yaml").write_text("app: caller\n")
    get_config_loader.cache_clear()
    with initialize_config_dir(str(tmp_path), version_base="1.3"), ThreadPoolExecutor(4) as pool:
        configs = pool.map(lambda seed: configure("study=mine", f"seed={seed}"), range(4))
        assert [config.seed for config in configs] == [0, 1, 2, 3]
        assert compose("config") == {"app": "caller"}
    with (
        initialize_config_dir(str(tmp_path), version_base="1.3"),
        pytest.raises(MissingConfigException),
    ):
        compose("study/mine")


def test_tilde_override_unsets_key():
    config = configure("study=packing26", "model=glm", "~max_tokens", "~model.request.stream")
    assert config.max_tokens is None and "stream" not in config.model.request


def test_member_overrides_merge_with_member_preset():
    overrides = ("members.experimenter=deepseek", "members.experimenter.name=m")
    model = configure("study=packing26", "model=glm", *overrides).get_model_settings("experimenter")
    assert (model.name, model.api_key_env) == ("m", "DEEPSEEK_API_KEY")


def test_config_with_bundled_name_is_rejected_unless_identical():
    shutil.copytree(BUNDLED_CONF_DIRECTORY / "study", "conf/study")
    assert configure("study=packing26").runs == 13
    write_conf_file("study/packing26.yaml", "task: packing26\nruns: 2\n")
    with pytest.raises(Stopped, match=r"conf/study/packing26\.yaml has the name of a bundled"):
        configure("study=packing26")
    assert configure("study=thomson").task == "thomson"


def test_task_directory_with_bundled_name_requires_explicit_path(capsys):
    shutil.copytree(PLANTED_TASK, "thomson")
    with pytest.raises(Stopped, match=r"Write task=\./thomson"):
        configure("task=thomson")
    bundled_config = configure("study=thomson")
    assert configure("task=./thomson").name != bundled_config.name
    print_name_conflicts([bundled_config])
    assert "This is the bundled task thomson" in capsys.readouterr().err


def test_user_prompt_replaces_bundled_prompt_with_notice(tmp_path, capsys):
    write_conf_file("prompts/draft.md", '请起草。\n{% include "house.md" %}', "utf-8-sig", "\r\n")
    write_conf_file("prompts/house.md", "Be brief.")
    write_conf_file("config.yaml", "runs: 1\n")
    Prompts.load_current().write_frozen(tmp_path)
    frozen = Prompts.load_frozen(tmp_path)
    assert frozen.render("draft") == "请起草。\nBe brief." and "propose.md" in frozen.sources
    print_name_conflicts([])
    stderr_text = capsys.readouterr().err
    assert (
        "replaces the bundled draft.md" in stderr_text and "config.yaml is not read" in stderr_text
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("propse.md", "Propose.", "Did you mean propose.md"),
        ("propose.md.txt", "Propose.", "Did you mean propose.md"),
        ("propose.md", "One\n{% if %}", "propose.md, line 2"),
        ("propose.md", '{% include "lost.md" %}', "includes lost.md"),
    ],
)
def test_freeze_rejects_invalid_user_prompt(tmp_path, name, text, message):
    write_conf_file(f"prompts/{name}", text)
    with pytest.raises(Stopped, match=message):
        Prompts.load_current().write_frozen(tmp_path)
