"""Run studies of the planted task against a scripted team, through the public API."""

import threading

import inforsi
from inforsi.eval.loopback import ModelServer
from inforsi.eval.scripted import PLANTED_TASK


def build_overrides(server, root, *overrides):
    return [
        f"task={PLANTED_TASK}",
        "name=study",
        f"root={root}",
        "model=compatible",
        "model.name=scripted",
        f"model.base_url={server.base_url}",
        "sandbox=local",
        "seed=7",
        *overrides,
    ]


class StudyRun:
    """One invocation's result, with the ledger's contents after it."""

    def __init__(self, team, root, *overrides, stop=None):
        self.directory = root / "study"
        with ModelServer(team) as server:
            config = inforsi.configure(*build_overrides(server, root, *overrides))
            self.result = inforsi.run_study(self.directory, config, stop or threading.Event())
        self.requests = server.requests
        with inforsi.Ledger.open(self.directory) as ledger:
            self.history = ledger.history
            self.status = inforsi.status(ledger)
            self.materials = {
                material.call: material
                for material in ledger.fetch_records(inforsi.records.Material)
            }
            self.answers = ledger.fetch_records(inforsi.records.ToolAnswer)

    def get_runs(self, *purposes):
        return {run["id"]: run for run in self.status["runs"] if run["purpose"] in purposes}

    def get_material_text(self, call):
        return "\n\n".join(block.text for block in self.materials[call].blocks)
