"""The dependencies of a team's members, which the runner injects."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

from inforsi.ledger import History, LedgerWriter
from inforsi.pipeline.core.settings import Config, ModelSettings
from inforsi.pipeline.evaluation.context import EvaluationContext
from inforsi.pipeline.members.materials.prompts import Prompts
from inforsi.pipeline.providers import Provider
from inforsi.pipeline.state.version_store import VersionStore
from inforsi.tasks import Files, Task


@dataclass(frozen=True)
class TeamContext:
    ledger: LedgerWriter
    config: Config
    task: Task
    versions: VersionStore
    prompts: Prompts
    toolbox: Files
    evaluation: EvaluationContext
    open_provider: Callable[[ModelSettings], Provider]
    stop: Event

    @property
    def history(self) -> History:
        return self.ledger.history
