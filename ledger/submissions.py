"""The content of members' submissions. These models are also the schemas of the submit tools."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints
from pydantic.json_schema import SkipJsonSchema

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=8000)]
Slug = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_-]{0,47}$")]
# Models often send an empty string for a field that they mean to omit.
_BLANK_IS_NONE = BeforeValidator(lambda value: None if value == "" else value)
OptionalName = Annotated[Name | None, _BLANK_IS_NONE]
OptionalText = Annotated[Text | None, _BLANK_IS_NONE]


class FrozenModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class EntryText(FrozenModel):
    name: Name
    body: Text


class Draft(FrozenModel):
    shape: SkipJsonSchema[Literal["draft"]] = "draft"
    entries: list[EntryText] = Field(min_length=1, max_length=3)


class Discussion(FrozenModel):
    shape: SkipJsonSchema[Literal["discussion"]] = "discussion"
    body: Text
    entries: list[EntryText] = Field(default=[], max_length=3, description="New entries")
    withdraw: list[Name] = Field(default=[], description="Ids of your own entries")


class Claim(FrozenModel):
    shape: SkipJsonSchema[Literal["claim"]] = "claim"
    choices: list[Name] = Field(description="Entry ids, the most wanted first")


class Factor(FrozenModel):
    name: Name
    change: Text = Field(description="What the program does when this is on")
    when_off: Text = Field(description="What it does instead when this alone is off")


class Safeguard(FrozenModel):
    name: Slug
    description: Text = Field(description="When the fallback acts, and what it does")


class Metric(FrozenModel):
    id: Slug
    meaning: Text
    unit: Name
    direction: Literal["maximize", "minimize"]
    how_measured: Text = Field(description="When, how often, and how it becomes one number")
    missing: Literal["recordMissing", "invalidateRun"] = "recordMissing"


class Proposal(FrozenModel):
    title: Name
    hypothesis: Text
    mechanism: Text = Field(description="Why it should work")
    groundwork: OptionalText = Field(
        default=None, description="New code that the factors share, and that is in every cell"
    )
    factors: list[Factor] = Field(min_length=1, description="They become p1, p2… in this order")
    safeguards: list[Safeguard] = Field(default=[], max_length=8)
    metrics: list[Metric] = Field(default=[], max_length=8)
    predicted_low: float
    predicted_high: float
    compute: Text = Field(description="How much of the time limit it will use, and why")


class Diagnostic(FrozenModel):
    question: Text
    change: Text = Field(description="The one change to the baseline")
    metrics: list[Metric] = Field(default=[], max_length=8)


class Move(FrozenModel):
    entry: Name = Field(description="Id of an unclaimed entry")
    reason: Text


class Proposals(FrozenModel):
    shape: SkipJsonSchema[Literal["proposals"]] = "proposals"
    proposals: list[Proposal]
    diagnostics: list[Diagnostic] = Field(default=[], max_length=2)
    move: Move | None = None
    remark: OptionalText = Field(default=None, description="Needed only if you propose nothing")


class Review(FrozenModel):
    id: Name
    score: int = Field(ge=1, le=10)
    criticism: Text
    duplicate_of: OptionalName = Field(default=None, description="Id of another item of this round")


class Reviews(FrozenModel):
    shape: SkipJsonSchema[Literal["reviews"]] = "reviews"
    reviews: list[Review]


class Location(FrozenModel):
    id: Name = Field(description="A factor's id, a safeguard's name or an experiment's id")
    file: Name
    where: Name = Field(description="The function or block")


class Code(FrozenModel):
    shape: SkipJsonSchema[Literal["code"]] = "code"
    summary: Text = Field(description="What you built, and any departure from the protocol")
    locations: list[Location] = Field(max_length=64)


class GiveUp(FrozenModel):
    shape: SkipJsonSchema[Literal["give_up"]] = "give_up"
    reason: Text


class Finding(FrozenModel):
    statement: Text
    runs: list[Name] = Field(min_length=1, max_length=32, description="Ids of the runs behind it")


class Objection(FrozenModel):
    protocol: Name
    evidence: Text = Field(description="Where the code departs from the protocol")


class Analysis(FrozenModel):
    shape: SkipJsonSchema[Literal["analysis"]] = "analysis"
    findings: list[Finding] = Field(max_length=4)
    voids: list[Objection] = Field(default=[], max_length=26)


Content = Annotated[
    Draft | Discussion | Claim | Proposals | Reviews | Code | GiveUp | Analysis,
    Field(discriminator="shape"),
]
