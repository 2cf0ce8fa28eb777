"""Small tasks, and small sources in the formats that can be imported."""

import json
from textwrap import dedent

from click.testing import CliRunner

from inforsi.cli import main


def write_text_files(directory, files):
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = dedent(content) if isinstance(content, str) else json.dumps(content)
        path.write_text(text, encoding="utf-8")
    return directory


def make_program(source, name="initial.py"):
    return {name: dedent(source).encode()}


def invoke_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def write_number_task(directory, files=None, **task_config):
    """Write a task whose score is its numeric answer."""
    return write_text_files(
        directory,
        {
            "task.json": {"direction": "minimize", "limits": {"seconds": 20}, **task_config},
            "description.md": "Return a small number.",
            "baseline/initial.py": "def solve():\n    return -1e-12\n",
            "score.py": "def score(answer):\n    return answer\n",
            **(files or {}),
        },
    )


def write_held_out_task(directory):
    """Write a task to predict y = 2x + 1. Its baseline predicts the mean, 3, for an error of 5."""
    files = {
        "description.md": "solve(train, inputs) predicts y for each input, from [x, y] pairs.",
        "data/points.json": {"train": [[0, 1], [1, 3], [2, 5]], "inputs": [3, 4]},
        "heldout/labels.json": [7, 9],
        "driver.py": """
            import json

            def produce(run):
                return run.call(**json.load(open("data/points.json")))
        """,
        "baseline/initial.py": """
            def solve(train, inputs):
                return [sum(y for _, y in train) / len(train)] * len(inputs)
        """,
        "score.py": """
            import json

            def score(predictions):
                labels = json.load(open("heldout/labels.json"))
                errors = [abs(p - y) for p, y in zip(predictions, labels, strict=True)]
                return {"score": sum(errors) / 2, "worst": max(errors), "private": {"each": errors}}
        """,
    }
    return write_number_task(directory, files, metric="mean-error")


GUESS_SOURCE = """\
# EVOLVE-BLOCK-START
def guess():
    return 1
# EVOLVE-BLOCK-END
"""
LOADER_SOURCE = """
    import importlib.util

    def load(path):
        spec = importlib.util.spec_from_file_location("program", path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
"""


def write_openevolve_example(directory, evaluator=None, files=None):
    """Write an example that scores guess() / 4, as all do. `evaluator` may use load(path)."""
    default_evaluator = """
        from openevolve.evaluation_result import EvaluationResult

        def evaluate(path):
            try:
                return EvaluationResult({"combined_score": load(path).guess() / 4}, {"hint": "up"})
            except Exception as error:
                return {"combined_score": 0.0, "error": str(error)}
    """
    config = "prompt: {system_message: Guess high.}\nevaluator: {timeout: 20}\n"
    return write_text_files(
        directory,
        {
            "initial_program.py": GUESS_SOURCE,
            "evaluator.py": dedent(LOADER_SOURCE) + dedent(evaluator or default_evaluator),
            "config.yaml": config,
            **(files or {}),
        },
    )


def write_shinka_example(directory):
    return write_text_files(
        directory,
        {
            "initial.py": f"{GUESS_SOURCE}\ndef run(seed):\n    return guess()\n",
            "run_evo.py": """
                TEXT = "Guess high."
                job = LocalJobConfig(time="00:00:20")
                config["evo_config"]["task_sys_msg"] = TEXT
            """,
            "evaluate.py": """
                import sys
                from shinka.core import run_shinka_eval

                def aggregate(results):
                    return {
                        "combined_score": results[0] / 4,
                        "public": {"runs": len(results)},
                        "private": {"hidden": "sealed-figure"},
                        "text_feedback": "up",
                    }

                def validate(result):
                    return result <= 4, "too high"

                program, results = sys.argv[2], sys.argv[4]
                print(run_shinka_eval(program, results, "run", 2, None, aggregate, validate))
            """,
        },
    )


def write_pack_example(directory, **overrides):
    evaluator = """
        import json, os, sys
        import guesser

        if guesser.guess() > 4:
            print(json.dumps({"metric": 0.0, "error": "too high"}))
            sys.exit(1)
        divisor = int(os.environ.get("ZT_EVAL_DIVISOR", "4"))
        print(json.dumps({"metric": guesser.guess() / divisor, "seed": os.environ["ZT_EVAL_SEED"]}))
    """
    pack = {
        "program_md": "Guess high.",
        "eval_py": dedent(evaluator),
        "baseline": {"guesser.py": GUESS_SOURCE},
        "mutable": ["guesser.py"],
        "metric": "quarters",
        "direction": "maximize",
        "eval_timeout_seconds": 20,
        "tolerance": 0.05,
    }
    return write_text_files(directory, {"pack.json": pack | overrides}) / "pack.json"
