"""The immutable records that a study appends. A (kind, key) pair identifies one record.

A change here that an earlier ledger would not satisfy needs a new format version and a migration.
"""

from enum import StrEnum
from typing import ClassVar, Generic, Literal, TypeVar

from pydantic import JsonValue

from inforsi.ledger.submissions import Content, Diagnostic, FrozenModel, Proposal

Json = dict[str, JsonValue]
KINDS: dict[str, type["Record"]] = {}


class Phase(StrEnum):
    DRAFT = "draft"
    DISCUSSION = "discussion"
    CLAIM = "claim"
    PROPOSE = "propose"
    REVIEW = "review"
    IMPLEMENT = "implement"
    REPAIR = "repair"
    DIAGNOSE = "diagnose"
    ANALYSE = "analyse"


class Purpose(StrEnum):
    BASELINE = "baseline"
    CANDIDATE = "candidate"
    REPAIR = "repair"
    CELL = "cell"
    DIAGNOSTIC = "diagnostic"
    CONFIRM = "confirm"


class Outcome(StrEnum):
    VALID = "valid"
    INVALID = "invalid"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    VOIDED = "voided"
    """Scored, but a metric that the protocol made essential is missing."""
    STORED_ANSWER = "stored_answer"
    MEASURED = "measured"
    """A diagnostic run, whose experiments have outcomes of their own."""
    NOT_REACHED = "not_reached"


class Record(FrozenModel):
    kind: ClassVar[str]
    lazy_loaded: ClassVar[bool] = False
    """If true, the record is not held in History, and is fetched by query."""

    key: str = ""
    """Empty for events, which can recur."""
    round: int = 0
    seq: int = 0
    at: float = 0
    """Unix time. The ledger sets this and `seq`."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: object) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls


class Frozen(Record):
    kind = "frozen"
    key: str = "study"
    id: str
    seed: int
    config: Json
    typed: tuple[str, ...]
    """The config keys that came from the command line."""
    task: Json
    task_is_bundled: bool
    prompt_hashes: dict[str, str]
    environment: Json
    inforsi_version: str


class Amendment(Record):
    kind = "amendment"
    changes: Json
    """Dotted config keys and their new values."""
    file_caps: Json = {}
    """For each cap in `changes`, its value in the config files at that time."""


class Notice(Record):
    kind = "notice"
    text: str


class Stop(Record):
    kind = "stop"
    reason: str
    by_user: bool


class Skip(Record):
    """Keyed by the step that will not happen."""

    kind = "skip"
    reason: str


class End(Record):
    kind = "end"
    reason: str


class CodeVersion(Record):
    """Keyed by the version's name, which is also the run key of its first run."""

    kind = "code_version"
    commit: str
    parent: str | None
    """The baseline that a candidate or a repair was built on, or a cell's candidate."""
    fingerprint: str
    """The id of the commit's tree."""
    size: int
    parts: dict[str, str] = {}
    """A candidate's commit for each part, in order. The last has the version's tree."""
    cells: dict[str, str] = {}
    """The commit of a candidate's cell for each factor. A cell becomes a version when it is run."""
    omitted_factor: str | None = None


class StageOpened(Record):
    kind = "stage_opened"
    phase: Phase
    members: tuple[str, ...]


class StageClosed(Record):
    kind = "stage_closed"


class Moved(Record):
    """A researcher's move to another entry, recorded when the requesting stage closes."""

    kind = "moved"
    member: str
    entry: str


class MemberStepRecord(Record):
    """A record of the member step named `duty`, which may take several calls."""

    duty: str
    call: str
    member: str


class CallStarted(MemberStepRecord):
    kind = "call_started"
    phase: Phase
    attempt: int
    model: str | None


class CallEnded(MemberStepRecord):
    kind = "call_ended"
    outcome: Literal["submitted", "no_submission", "error", "stopped"]
    reason: str | None
    wall_seconds: float | None


class ConversationReset(Record):
    """Later calls for the step `duty` start without its earlier turns."""

    kind = "conversation_reset"
    duty: str


class Block(FrozenModel):
    label: str
    text: str


class Material(MemberStepRecord):
    kind = "material"
    lazy_loaded = True
    blocks: tuple[Block, ...]
    """The first is the system message. The rest, joined by blank lines, are the user message."""
    versions: tuple[str, ...]
    """The code versions that it lists."""


class Reply(MemberStepRecord):
    kind = "reply"
    lazy_loaded = True
    turn: int
    message: Json
    truncated: bool


class ToolAnswer(MemberStepRecord):
    kind = "tool_answer"
    lazy_loaded = True
    turn: int
    index: int
    tool: str
    text: str
    refused: bool


class Usage(MemberStepRecord):
    kind = "usage"
    model: str
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    cost: float | None
    characters: int
    """The size of the request and reply, to enforce a cap if the provider reports no usage."""


class Submission(MemberStepRecord):
    """Keyed by the step's name."""

    kind = "submission"
    content: Content


class Returned(MemberStepRecord):
    kind = "returned"
    reason: str


class Note(MemberStepRecord):
    kind = "note"
    text: str


class RunRegistered(Record):
    """Keyed by the run's id: its run key and the attempt number."""

    kind = "run_registered"
    run_key: str
    purpose: Purpose
    version: str
    protocol: str | None
    factor_off: str | None
    seed: int
    container: str


class RunStarted(Record):
    kind = "run_started"


class RunRefunded(Record):
    """The run never started, was ended from outside or is a failed baseline. It is retried."""

    kind = "run_refunded"
    reason: str
    baseline_failed: bool = False


class RunUnknown(Record):
    kind = "run_unknown"
    run: str
    reason: str


class Measurement(FrozenModel):
    value: float | None
    missing_because: str | None


class ScorerError(FrozenModel):
    """The scorer neither accepted nor rejected an answer. Never shown to a member."""

    log: str
    cause: Literal["scorer", "answer", "unknown"]


class Scored(FrozenModel):
    outcome: Outcome
    score: float | None = None
    reason: str | None = None
    details: Json = {}
    private: Json = {}
    """Never shown to a member."""
    scorer_error: ScorerError | None = None
    metrics: dict[str, Measurement] = {}
    artifact: str | None = None
    """A blob in the study's repository: the artifact as the program wrote it."""
    legal_artifact: str | None = None
    """A blob in the study's repository: the artifact as it was scored."""
    wall_seconds: float | None = None


class RunResult(Record, Scored):
    """Keyed by the run key, so that no run key has two results."""

    kind = "run_result"
    run: str
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None
    answer_path: str | None = None
    safeguard_triggers: dict[str, int | None] = {}
    experiments: dict[str, Scored] = {}
    log: str = ""


class TaskRevised(Record):
    """The user fixed the scorer or a failing baseline. It supersedes these parts of `Frozen`."""

    kind = "task_revised"
    paths: list[str]
    task: Json
    environment: Json
    baseline: CodeVersion | None = None


class Rescoring(Record):
    """Stored answers were scored again. `results` supersede those with the same keys."""

    kind = "rescoring"
    results: list[RunResult]


class ScorerErrorAccepted(Record):
    """The user resumed without changing the scorer, so errors at `locations` no longer stop."""

    kind = "scorer_error_accepted"
    locations: list[str]


Output = TypeVar("Output", bound=FrozenModel)


class Decision(Record, Generic[Output]):
    rule: str
    rule_version: int
    seed: int | None
    inputs: Json
    output: Output


class Assigned(FrozenModel):
    entries: dict[str, str]
    ranks: dict[str, int]


class Protocol(FrozenModel):
    id: str
    proposal_id: str
    author: str
    entry: str
    proposal: Proposal


class Experiment(FrozenModel):
    id: str
    author: str
    diagnostic: Diagnostic


class Selected(FrozenModel):
    protocols: tuple[Protocol, ...]
    experiments: tuple[Experiment, ...]
    passed_over: dict[str, str]
    """The other proposals and diagnostics, with the reason."""
    spare_runs: int
    """The runs left in the budget after one run for each protocol."""


class AllocatedRuns(FrozenModel):
    protocol: str | None
    factors: tuple[str, ...]
    no_cells_because: str | None
    no_diagnosis_because: str | None


class Adopted(FrozenModel):
    run_key: str | None
    reason: str
    baseline: str
    """The run key of the next round's baseline, whether or not it changed."""


class FinalRuns(FrozenModel):
    reason: str
    best: str
    replaced: str | None
    seeds: tuple[int, ...]
    missing_cells: tuple[str, ...]


class Assignment(Decision[Assigned]):
    kind = "assignment"


class Selection(Decision[Selected]):
    kind = "selection"


class RunAllocation(Decision[AllocatedRuns]):
    kind = "allotment"


class Adoption(Decision[Adopted]):
    kind = "adoption"


class FinalRunPlan(Decision[FinalRuns]):
    kind = "closing"
