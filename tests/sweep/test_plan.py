from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inforsi import Stopped
from inforsi.pipeline.sweep.axes import parse_sweep_request
from inforsi.pipeline.sweep.plan import build_study_name, get_sweep_directory, plan_studies


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan_sweep(*arguments):
    return plan_studies(parse_sweep_request(arguments))


def plan_study_names(*arguments):
    return [study.name for study in plan_sweep(*arguments)]


def write_sweep_file(text):
    Path("conf/sweep").mkdir(parents=True)
    Path("conf/sweep/mine.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")


@pytest.mark.parametrize(
    ("sweep", "count", "last_name"),
    [
        ("seeds", 4, "packing26-none-seed-4"),
        ("team_size", 8, "packing26-none-researchers-5-seed-2"),
        ("models", 8, "packing26-openai-seed-2"),
    ],
)
def test_bundled_sweeps_plan_expected_studies(sweep, count, last_name):
    study_names = plan_study_names("study=packing26", f"sweep={sweep}")
    assert (len(set(study_names)), study_names[-1]) == (count, last_name)


def test_study_names_are_stable_under_reordering_and_subsetting():
    studies = plan_sweep("study=packing26", "seed=1,2", "researchers=1,2")
    reordered = plan_sweep("researchers=2,1", "seed=2,1", "study=packing26")
    assert {study.name for study in studies} == {study.name for study in reordered}
    assert (
        get_sweep_directory(studies)
        == get_sweep_directory(reordered)
        != get_sweep_directory(studies[:2])
    )
    assert plan_study_names("study=packing26", "sweep=team_size", "researchers=2", "seed=1") == [
        studies[2].name
    ]


def test_text_values_split_on_commas_unless_quoted_or_advice():
    studies = plan_sweep(
        "task=a b/x,甲/x", "model=glm", "model.name=Org/M:7b,'${m}'", "advice=First this, then that"
    )
    assert [(study.config.model.name, study.config.task) for study in studies] == [
        (model, task) for model in ("Org/M:7b", "${m}") for task in ("a b/x", "甲/x")
    ]
    assert {study.config.advice for study in studies} == {"First this, then that"}
    assert [study.config.task for study in plan_sweep("task='a,b'")] == ["a,b"]
    advice_studies = plan_sweep("study=thomson", "advice='Go, now',\"Don't\"")
    assert [study.config.advice for study in advice_studies] == ["Go, now", "Don't"]


def test_hydra_glob_and_list_syntax_expands_to_studies():
    assert plan_study_names("study=glob(packing*)") == ["packing26-none", "packing300-none"]
    studies = plan_sweep("study=thomson", "task_settings.sizes=[16,37],[38]")
    assert [study.config.task_settings["sizes"] for study in studies] == [[16, 37], [38]]


def test_user_sweep_file_sets_launcher_axes_and_fixed_keys():
    write_sweep_file(
        "defaults:\n  - override /hydra/launcher: submitit_slurm\n"
        "study: thomson\nadvice: 先试对称, 再试别的\ntask_settings: {sizes: [16]}\nruns: 4\n"
        "hydra:\n  launcher: {partition: long, timeout_min: 30}\n"
        "  sweeper:\n    params:\n      seed: 5,6\n      researchers: [1, 2]\n"
    )
    request = parse_sweep_request(
        ["sweep=mine", "runs=6", "hydra.launcher.additional_parameters.nice=5"]
    )
    settings = request.launcher_settings
    assert request.launcher == "submitit_slurm" and settings["max_num_timeout"] > 0
    assert (settings["partition"], settings["timeout_min"]) == ("long", 30)
    assert settings["additional_parameters"] == {"nice": 5}
    configs = [study.config for study in plan_studies(request)]
    assert [(config.researchers, config.seed) for config in configs] == [
        (1, 5),
        (1, 6),
        (2, 5),
        (2, 6),
    ]
    assert (configs[0].runs, configs[0].advice) == (6, "先试对称, 再试别的")
    assert configs[0].task_settings["sizes"] == [16]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["seed=1,1"], "2 studies would be named packing26-none-seed-1"),
        (["seed=range(0,1000000000000)"], "at most 1000 studies"),
        (["seed=range(3,1)"], "has no values"),
        (["seed=1,x"], "seed: Input should be a valid integer"),
        (["sede=1,2"], "Did you mean seed"),
        (["model.name=a,"], "has an empty value"),
        (["root='a','b'"], "root cannot be swept"),
        (["sweep=seed"], "Choose from: models, seeds, team_size"),
        (["hydra.job.env_copy=[KEY]"], "a sweep takes hydra/launcher"),
        (["hydra.launcher.n_job=2"], "n_job"),
        (["hydra.launcher.n_jobs=0"], "n_jobs"),
        (["hydra/launcher=slurm"], "submitit_slurm"),
    ],
)
def test_invalid_sweep_arguments_are_rejected_without_creating_files(arguments, message):
    with pytest.raises(Stopped, match=message):
        plan_sweep("study=packing26", *arguments)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hydra: {sweeper: {params: {sede: '1,2'}}}", "sweep=mine: sede: unknown key"),
        ("hydra: {job: {env_copy: [KEY]}}", "hydra.job.env_copy cannot be set"),
        ("seed: 1,2", "hydra.sweeper.params"),
    ],
)
def test_invalid_sweep_file_error_names_cause(text, message):
    write_sweep_file(text)
    with pytest.raises(Stopped, match=message):
        plan_sweep("study=packing26", "sweep=mine")


@given(st.sets(st.text(min_size=1, max_size=200) | st.text("aA/_ ", min_size=1), min_size=2))
def test_distinct_values_give_distinct_valid_directory_names(values):
    study_names = [build_study_name("研" * 60, {"advice": value}) for value in values]
    assert len({name.casefold() for name in study_names}) == len(values)
    assert all(Path(name).name == name and len(name.encode()) <= 200 for name in study_names)
