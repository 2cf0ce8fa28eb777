"""The mode of an imported task, whose evaluator scores the program during the run."""

from inforsi.tasks.format import layout
from inforsi.tasks.modes.artifact import ArtifactMode


class ImportedMode(ArtifactMode):
    """The artifact is the evaluator's report, which the validator passes on as the verdict."""

    artifact_is_answer = False
    run_scorer_directories = (layout.SUPPORT,)
