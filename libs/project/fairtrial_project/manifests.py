"""The manifests of a project, as people write them."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from fairtrial_formats.document import Json
from fairtrial_formats.plan import Limits, Match, Prices, Protocol, Resources
from fairtrial_project.connector_manifests import Mcp, OpenApi
from fairtrial_project.fields import (
    AppAction,
    Cap,
    Criteria,
    Distinct,
    DotlessName,
    Entry,
    HarnessSecret,
    Image,
    Items,
    Label,
    Manifest,
    Money,
    Name,
    OneOrMany,
    Pin,
    PlainPath,
    Reach,
    Requirements,
    Seats,
    Setting,
    Variable,
    Weight,
    require_one_of,
    text_or_list,
    text_stands_for,
)
from fairtrial_project.workspace_manifests import Workspace


class ProjectManifest(Manifest):
    """fairtrial.yaml, which marks the root of a project."""

    name: Annotated[str, Field(min_length=1, max_length=100)]
    not_secret: Items[str] = ()
    """Files that may go to a cluster though they look like keys. `*` stands for anything."""


class Source(Manifest):
    """An archive or an OCI artifact, pinned by digest."""

    url: str | None = None
    digest: Pin | None = None
    oci: str | None = None
    path: PlainPath | None = None

    @model_validator(mode="after")
    def _is_pinned(self) -> Self:
        require_one_of(self, "url", "oci")
        if self.url is not None and not self.digest:
            raise ValueError("A `url` needs a `digest`: sha256: and what `sha256sum` prints.")
        if self.oci is not None and (self.digest or "@sha256:" not in self.oci):
            raise ValueError("`oci` carries its own digest: REGISTRY/REPOSITORY@sha256:HEX.")
        return self


class RemoteManifest(Manifest):
    """An Environment or a Harness that is kept elsewhere."""

    source: Source


class Code(Manifest):
    """What any App, Harness or Verifier may ask of its sandbox."""

    network: Reach = "none"
    requirements: Requirements = ()
    include: OneOrMany = ()
    secrets: Distinct[Variable] = ()


class App(Code):
    """One system that an Agent works with."""

    kinds: ClassVar = ("python", "mcp", "openapi", "replay", "workspace")

    python: Entry | None = None
    mcp: Mcp | None = None
    openapi: OpenApi | None = None
    replay: PlainPath | None = None
    workspace: Workspace | None = None
    credentials: Distinct[Variable] = ()
    setup: OneOrMany = ()

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in self.kinds) != 1:
            raise ValueError(f"Give exactly one of {', '.join(f'`{k}`' for k in self.kinds)}.")
        return self


class SeatLimits(Manifest, Limits):
    """What one seat may spend in one execution."""

    max_cost_usd: Cap | None = None


class Runtime(Manifest, Resources):
    """Where sandboxes come from, and what each may use."""

    provider: Name | None = None
    image: Image | None = None
    dockerfile: str | None = None
    variables: dict[Variable, Setting] = Field(default_factory=dict)


class Party(Manifest):
    """Several seats in one Environment."""

    seats: Seats
    shared: bool = False


class Rule(Manifest):
    """A name passes if `deny` lacks it and `allow`, where given, has it."""

    allow: Distinct[Name] | None = None
    deny: Distinct[Name] = ()

    def admits(self, name: str) -> bool:
        return name not in self.deny and (self.allow is None or name in self.allow)


class HarnessPolicy(Rule):
    """Which Harnesses may play, and with which capabilities."""

    capabilities: Rule = Field(default_factory=Rule.model_construct)


class EnvironmentManifest(Manifest):
    """environments/NAME/environment.yaml"""

    apps: dict[DotlessName, App] = Field(default_factory=dict)
    instructions: str = ""
    limits: SeatLimits = Field(default_factory=SeatLimits.model_construct)
    max_concurrency: Annotated[int, Field(ge=1)] | None = None
    runtime: Runtime = Field(default_factory=Runtime.model_construct)
    party: Party | None = None
    harness_policy: HarnessPolicy = Field(default_factory=HarnessPolicy.model_construct)
    on_reply: AppAction | None = None
    model: str | None = None


class Human(Manifest):
    """What a person is asked to check."""

    criteria: Criteria


class Judge(Human):
    """What a model is asked to check."""

    model: str | None = None


class Opinion(Manifest):
    """A Verifier that needs no code: a model's opinion, or a person's."""

    judge: Annotated[Judge, text_stands_for("criteria", Judge)] | None = None
    human: Annotated[Human, text_stands_for("criteria", Human)] | None = None


class VerifierManifest(Code, Opinion):
    """verifiers/NAME/verifier.yaml"""

    check: Entry | None = None
    reward: Entry | None = None
    model: str | None = None
    weight: Weight = 1.0
    max_seconds: Annotated[float, Field(gt=0, le=86_400)] = 120

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        kinds = [kind for kind in (self.check or self.reward, self.judge, self.human) if kind]
        if not kinds:
            raise ValueError(
                "Give `check` or `reward`, as in `check: verify.py:check`; or `judge`; or `human`."
            )
        if len(kinds) > 1:
            raise ValueError("Code, a `judge` and a `human` are three Verifiers. Keep one here.")
        needless = self.model_fields_set - {"judge", "human", "weight"}
        if needless and (self.judge or self.human):
            raise ValueError(f"`{min(needless)}` here is for a Verifier that has code.")
        return self


class HarnessManifest(Code):
    """harnesses/NAME/harness.yaml"""

    python: Entry | None = None
    command: Annotated[Items[Label], Field(min_length=1)] | None = None
    setup: OneOrMany = ()
    secrets: Distinct[HarnessSecret] = ()
    artifacts: Distinct[PlainPath] = ()
    capabilities: Distinct[Name] = ()
    workspace: bool = False

    @model_validator(mode="after")
    def _starts_one_way(self) -> Self:
        require_one_of(self, "python", "command")
        if self.workspace and self.python:
            raise ValueError("Only a `command` can work inside a `workspace`.")
        return self


class VerifierUse(Opinion):
    """One of the project's Verifiers by name, or a `match`, a `judge` or a `human`."""

    name: DotlessName | None = None
    match: Match | None = None
    weight: Weight | None = None

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.name or self.kinds):
            raise ValueError("Give a Verifier's `name`, or a `match`, a `judge` or a `human`.")
        if len(self.kinds) > 1:
            raise ValueError("Give each of `match`, `judge` and `human` an item of its own.")
        return self

    @property
    def kinds(self) -> list[str]:
        named = (self.match, self.judge and "judge", self.human and "human")
        return [kind for kind in named if kind]


class Columns(Manifest):
    """The column that holds each field of a Task. Other columns are ignored."""

    id: Label | None = None
    instructions: Label = "instructions"
    info: Annotated[
        str | tuple[str, ...],
        text_or_list("one column that holds JSON, or a list of columns to show"),
    ] = ()
    state: Label | None = None
    expected: Label | None = None
    reference: Label | None = None
    group: Label | None = None
    provenance: Label | None = None
    permissions: Label | None = None


class Table(Manifest):
    """A file of Tasks, a folder of Task folders, or a folder of Harbor tasks."""

    file: str | None = None
    columns: Columns | None = None
    harbor: str | None = None
    shared_grading: bool = False
    skip: Distinct[Label] = ()

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        require_one_of(self, "file", "harbor")
        for key in ("shared_grading", "skip") if self.harbor is None else ("columns",):
            if getattr(self, key):
                raise ValueError(f"`{key}` goes with `{'file' if self.harbor else 'harbor'}`.")
        return self


class BenchmarkManifest(Manifest):
    """benchmarks/NAME/benchmark.yaml"""

    environment: Name | None = None
    verifiers: Items[Annotated[VerifierUse, text_stands_for("name", VerifierUse)]]
    tasks: Annotated[Table, text_stands_for("file", Table)]
    instructions: str = ""
    limits: SeatLimits = Field(default_factory=SeatLimits.model_construct)


class Step(Manifest):
    """An action, or a reply."""

    action: str | None = None
    arguments: dict[str, Json] | None = None
    reply: str | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        require_one_of(self, "action", "reply")
        if self.reply is not None and self.arguments is not None:
            raise ValueError("A `reply` takes no `arguments`.")
        return self


class TaskManifest(Manifest):
    """One row of a Task table, or a task.yaml."""

    id: Label | None = None
    instructions: str
    info: dict[str, Json] | None = None
    state: dict[str, dict[str, Json]] | None = None
    expected: Json = None
    reference: Items[Step] | None = None
    group: Label | None = None
    provenance: dict[str, Json] | None = None
    permissions: dict[str, Json] | None = None


class ModelPrices(Manifest, Prices):
    """US dollars for a million tokens."""

    input: Money
    output: Money
    cache_read: Money | None = None
    cache_write: Money | None = None
    cache_write_1h: Money | None = None


class ExtraModel(Manifest):
    """Another model that the Harness may call."""

    model: str
    prices: ModelPrices | None = None


class Parameters(Manifest):
    """Well-known model parameters. Any other goes under `parameters`."""

    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    top_k: int | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    max_completion_tokens: Annotated[int, Field(ge=1)] | None = None
    max_output_tokens: Annotated[int, Field(ge=1)] | None = None
    seed: int | None = None
    stop: OneOrMany | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    parallel_tool_calls: bool | None = None
    reasoning_effort: str | None = None
    verbosity: str | None = None
    reasoning: dict[str, Json] | None = None
    thinking: dict[str, Json] | None = None
    response_format: dict[str, Json] | None = None


class AgentManifest(Parameters):
    """agents/NAME.yaml"""

    model: str | None = None
    instructions: str = ""
    harness: Name = "native"
    artifacts: Distinct[PlainPath] = ()
    secrets: Distinct[Variable] = ()
    endpoint: str | None = None
    endpoint_key: Variable | None = None
    keep_prefix: bool = False
    protocol: Protocol | None = None
    extra_models: Items[Annotated[ExtraModel, text_stands_for("model", ExtraModel)]] = ()
    prices: ModelPrices | None = None
    parameters: dict[str, Json] = Field(default_factory=dict)
