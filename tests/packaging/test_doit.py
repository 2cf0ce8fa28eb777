import pytest

from tests.sweep.support import CHECKOUT, DOIT, run_command


@pytest.mark.parametrize(
    ("arguments", "expected_code", "expected"),
    [
        ("", 0, "doit study=packing26"),
        ("help", 0, "run or resume a study"),
        ("list", 0, "eval_round_zero"),
        ("list study=packing26 researchers=4 ROOT", 0, "r0-draft-researcher-4"),
        ("info r0-assign study=packing26 ROOT", 1, "r0-claim-close"),
        ("list study=nothing", 1, "Choose from: packing26"),
        ("list study=packing26 sweep=seeds", 1, "a key of sweeps"),
        ("r0-assign study=packing26 ROOT", 1, "until=round_zero"),
        ("base study=packing26 ROOT", 1, "until=baseline"),
        ("packing26", 1, "study=packing26"),
        ("-n 4 study=packing26 ROOT", 1, "The only option is -m"),
        ("study=packing26 ~runs ROOT", 1, "runs: Input should be"),
        ("sweep=seeds ROOT", 1, "Say what to work on"),
    ],
)
def test_doit_prints_message_without_starting_study(tmp_path, arguments, expected_code, expected):
    argv = [
        f"root={tmp_path}" if argument == "ROOT" else argument for argument in arguments.split()
    ]
    exit_code, output = run_command([*DOIT, *argv], CHECKOUT)
    assert exit_code == expected_code and expected in output
    assert not list(tmp_path.iterdir())


def test_doit_fails_outside_checkout_directory(tmp_path):
    exit_code, output = run_command(
        [*DOIT, "-f", CHECKOUT / "dodo.py", "study=packing26"], tmp_path
    )
    assert exit_code == 1 and "`inforsi run` in any" in output


def test_loader_rejects_empty_argument(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[tool.doit]\nloader = "study"\nplugins.loader.study = "inforsi.doit_command:Loader"\n'
    )
    exit_code, output = run_command([*DOIT, "study=packing26", ""], tmp_path)
    assert exit_code == 1 and "An argument is empty" in output
