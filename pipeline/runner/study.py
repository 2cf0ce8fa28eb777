"""The composition root: builds what each lower layer needs from the frozen study."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Event, Lock

from inforsi.ledger import History, LedgerWriter
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.settings import Config
from inforsi.pipeline.evaluation.context import EvaluationContext
from inforsi.pipeline.members.context import TeamContext
from inforsi.pipeline.members.materials.prompts import Prompts
from inforsi.pipeline.runner.backends import Backends
from inforsi.pipeline.sandbox import Sandbox
from inforsi.pipeline.state.version_store import VersionStore
from inforsi.pipeline.versions.repository import Repository
from inforsi.solvers.catalogue import load_catalogue
from inforsi.tasks import Task


@dataclass
class Study:
    """The runner's private context. Its cached properties require a frozen task."""

    ledger: LedgerWriter
    config: Config
    stop: Event
    backends: Backends = field(default_factory=Backends)
    registration_lock: Lock = field(default_factory=Lock)
    """Held from the budget check to the charge, so that two runs cannot both take the last run."""

    @property
    def directory(self) -> Path:
        return self.ledger.directory

    @property
    def history(self) -> History:
        return self.ledger.history

    @cached_property
    def task(self) -> Task:
        return Task.open(self.directory / ids.TASK_DIRECTORY)

    @cached_property
    def versions(self) -> VersionStore:
        return VersionStore(self.history, Repository(self.directory), self.task)

    @cached_property
    def prompts(self) -> Prompts:
        return (
            Prompts.load_current() if self.config.dev_entry else Prompts.load_frozen(self.directory)
        )

    @cached_property
    def sandbox(self) -> Sandbox:
        return self.backends.sandbox_factory(self.history, self.config)

    @cached_property
    def evaluation(self) -> EvaluationContext:
        return EvaluationContext(
            self.directory, self.history, self.task, self.versions, self.sandbox, self.stop
        )

    @cached_property
    def team(self) -> TeamContext:
        catalogue_name = self.task.config.catalogue or ""
        return TeamContext(
            ledger=self.ledger,
            config=self.config,
            task=self.task,
            versions=self.versions,
            prompts=self.prompts,
            toolbox=load_catalogue(catalogue_name).build_toolbox() if self.config.toolbox else {},
            evaluation=self.evaluation,
            open_provider=self.backends.provider_factory,
            stop=self.stop,
        )

    def reload_task(self) -> None:
        """Discard everything that was built from the frozen task, after that was revised."""
        for name in ("task", "versions", "sandbox", "evaluation", "team"):
            vars(self).pop(name, None)
