"""The identifiers of a study. An id is the key of its record and the name of its doit target."""

from string import ascii_lowercase

from inforsi.ledger.records import Phase
from inforsi.ledger.submissions import Proposal

BASELINE = "base"
TASK_DIRECTORY = "task"
GROUNDWORK, INSTRUMENTATION, DIAGNOSTICS = "groundwork", "instrumentation", "diagnostics"
"""The ids of the parts of a version that are not factors."""


def make_stage_id(round: int, phase: Phase, number: int | None = None) -> str:
    return f"r{round}-{phase}{number or ''}"


def make_step_id(stage: str, member: str) -> str:
    return f"{stage}-{member}"


def make_coding_step_id(run_key: str) -> str:
    return f"{run_key}-code"


def make_entry_id(author: str, number: int) -> str:
    return f"e-{author}-{number}"


def make_proposal_id(round: int, author: str, number: int) -> str:
    return f"r{round}-{author}-proposal{number}"


def make_diagnostic_id(round: int, author: str, number: int) -> str:
    return f"r{round}-{author}-diagnostic{number}"


def make_protocol_id(round: int, index: int) -> str:
    """Return the protocol's id, which is also the run key of its candidate."""
    return f"r{round}{ascii_lowercase[index]}"


def get_factor_ids(proposal: Proposal) -> tuple[str, ...]:
    return tuple(f"p{number}" for number in range(1, len(proposal.factors) + 1))


def get_part_ids(proposal: Proposal) -> tuple[str, ...]:
    """Return the parts that a candidate must have a commit for."""
    return (*([GROUNDWORK] if proposal.groundwork else []), *get_factor_ids(proposal))


def get_cell_factor_ids(proposal: Proposal) -> tuple[str, ...]:
    """Return the factors that need a cell. If one is the whole change, the baseline is its cell."""
    return get_factor_ids(proposal) if proposal.groundwork or len(proposal.factors) > 1 else ()


def make_repair_key(protocol: str) -> str:
    return f"{protocol}-repair"


def make_cell_key(protocol: str, factor: str) -> str:
    return f"{protocol}-no-{factor}"


def make_diagnosis_key(round: int) -> str:
    return f"r{round}-diagnosis"


def make_confirmation_key(run_key: str, number: int) -> str:
    return f"{run_key}-fresh{number}"


def make_run_id(run_key: str, attempt: int) -> str:
    return f"{run_key}-{attempt}"


def make_decision_id(round: int, verb: str) -> str:
    return f"r{round}-{verb}"


def make_job_name(study_id: str, job: str) -> str:
    return f"inforsi-{study_id}-{job}"
