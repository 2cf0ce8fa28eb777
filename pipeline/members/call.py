"""One call to a member: its view of the study, and the state that its tools modify."""

from collections import Counter
from functools import cached_property
from typing import Any, TypeVar

from inforsi.ledger.records import Material, MemberStepRecord, Submission
from inforsi.pipeline.core import ids
from inforsi.pipeline.members.candidate import Candidate
from inforsi.pipeline.members.context import TeamContext
from inforsi.pipeline.members.materials.build import build_material
from inforsi.pipeline.members.materials.view import View
from inforsi.pipeline.members.workspace import Workspace
from inforsi.pipeline.versions.patch_series import PatchSeries
from inforsi.pipeline.versions.program import Program
from inforsi.pipeline.workflow.steps import MemberStep

StepRecordT = TypeVar("StepRecordT", bound=MemberStepRecord)


class Call:
    def __init__(self, team: TeamContext, step: MemberStep, id: str) -> None:
        self.team, self.step, self.id = team, step, id
        self.directory = team.ledger.directory / "calls" / id
        self.view = View(team.history, step)
        blocks, versions = build_material(team, self.view)
        self.material = self.create_record(Material, key=id, blocks=blocks, versions=versions)
        self.use_counts: Counter[str] = Counter()

    def create_record(self, record_type: type[StepRecordT], **fields: Any) -> StepRecordT:
        step = self.step
        return record_type(
            round=step.round, duty=step.name, call=self.id, member=step.member, **fields
        )

    @property
    def material_text(self) -> str:
        return "\n\n".join(block.text for block in self.material.blocks)

    @property
    def is_submitted(self) -> bool:
        return bool(self.team.history.get(Submission, self.step.name))

    @cached_property
    def candidate(self) -> Candidate:
        """The experimenter's candidate. A repair starts from the failed commits and cells."""
        versions, protocol = self.team.versions, self.view.protocol
        series = PatchSeries(versions.repository, versions.get_program(self.view.baseline.key))
        cells = {}
        if failed_run := self.view.failed_run:
            series = versions.get_series(failed_run.key)
            cells = versions.get_cell_programs(failed_run.key)
        return Candidate(
            series,
            cells,
            ids.get_part_ids(protocol.proposal) if protocol else (ids.DIAGNOSTICS,),
            ids.get_cell_factor_ids(protocol.proposal) if protocol else (),
            self.team.toolbox,
            self._create_workspace,
        )

    @property
    def workspace(self) -> Workspace:
        return self.candidate.workspace

    def _create_workspace(self, program: Program) -> Workspace:
        task = self.team.task
        files = {**self.team.toolbox, **task.drop_credentials(program)}
        return Workspace(files, task.config.unversioned_names, task.config.artifact)
