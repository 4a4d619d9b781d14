"""A Job with every name resolved and every input pinned by digest: `config.json`.

A plan holds the names of secrets, never their values, and no path of the machine that made it.
"""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from fairtrial_formats.connectors import ConnectorPlan
from fairtrial_formats.document import Digest, Document, Json

SOLE_SEAT = "agent"
"""The name of the seat in an Environment that has no party."""

TASKS_FILE = "tasks.jsonl"
"""The one file of the package that `Plan.tasks` names: a `Task` on each line."""

REPLAY_FILE = "replay.jsonl"
"""The one file of the package that `ModelPlan.replay` names: a `Recording` on each line."""

SCRIPTED_AGENTS = ("reference", "noop", "canned", "echo")
"""The built-in Agents that call no model. Each has the Harness of its own name."""

Protocol = Literal["chat", "responses", "messages"]
Match = Literal["exact", "includes", "number", "choice"]
Network = Literal["none", "public"] | tuple[str, ...]


class ReferenceAction(Document):
    action: str
    arguments: dict[str, Json] = Field(default_factory=dict)


class ReferenceReply(Document):
    reply: str


class Task(Document):
    """Only `id`, `instructions` and `info` ever reach an Agent."""

    id: str
    instructions: str
    info: dict[str, Json] = Field(default_factory=dict)
    state: dict[str, dict[str, Json]] = Field(default_factory=dict)
    expected: Json = None
    reference: tuple[ReferenceAction | ReferenceReply, ...] | None = None
    group: str | None = None
    provenance: dict[str, Json] = Field(default_factory=dict)
    """Where the Task came from."""
    permissions: dict[str, Json] = Field(default_factory=dict)
    """What its data may be used for. Exports carry both."""

    @property
    def as_met(self) -> tuple[Json, ...]:
        """What shaped the episode. A regrade may change the rest."""
        return self.id, self.instructions, self.info, self.state

    @property
    def as_graded(self) -> "Task":
        """Without the labels that only reports and exports read."""
        return self.model_copy(update={"group": None, "provenance": {}, "permissions": {}})


class Recording(Document):
    """What a `replay/` model answers, call by call, as Chat Completions assistant messages."""

    task: str
    attempt: int | None = None
    """None stands for every attempt that has no recording of its own."""
    replies: tuple[dict[str, Json], ...]


class Limits(Document):
    """What one seat may spend in one execution."""

    max_turns: Annotated[int, Field(ge=1, le=100_000)] = 100
    max_actions: Annotated[int, Field(ge=1, le=100_000)] = 100_000
    max_seconds: Annotated[float, Field(gt=0, le=604_800)] = 1800
    max_cost_usd: Annotated[Decimal, Field(gt=0)] | None = None


class Resources(Document):
    """What one sandbox may use."""

    cpus: Annotated[float, Field(gt=0)] | None = None
    memory_mb: Annotated[int, Field(ge=32)] = 2048
    processes: Annotated[int, Field(ge=4)] = 256
    disk_mb: Annotated[int, Field(ge=1)] = 512
    output_mb: Annotated[int, Field(ge=1)] = 16


class SandboxPlan(Document):
    """What the sandbox of one App, Harness or Verifier is made from."""

    package: Digest
    resources: Resources = Field(default_factory=Resources)
    network: Network = "none"
    requirements: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    """Shell commands that run once, in a build sandbox."""
    variables: dict[str, str] = Field(default_factory=dict)
    image: str | None = None
    dockerfile: Digest | None = None
    """A package whose `main` folder is a build context, with the file `Dockerfile` in it."""
    writable: bool = False
    """Whether the program is root on an image that it can change, and no limit ends it whole."""


class Healthcheck(Document):
    """As Docker's."""

    command: str
    interval_sec: Annotated[float, Field(ge=0, le=3600)] = 5
    timeout_sec: Annotated[float, Field(gt=0, le=86_400)] = 30
    start_period_sec: Annotated[float, Field(ge=0, le=86_400)] = 0
    start_interval_sec: Annotated[float, Field(ge=0, le=3600)] = 5
    retries: Annotated[int, Field(ge=0)] = 3


class WorkspacePlan(Document):
    files: tuple[Digest, ...] = ()
    """Packages that are unpacked in its folder, in order."""
    folder: str | None = None
    user: str | None = None
    start: tuple[str, ...] = ()
    keep: tuple[str, ...] = (".",)
    exclude: tuple[str, ...] = ()
    max_seconds: float = 120
    max_output: int = 30_000
    per_task: bool = False
    """Whether its image is one Task's own."""
    build_seconds: float | None = None
    harbor: bool = False
    """Whether it starts as Harbor's containers do."""
    healthcheck: Healthcheck | None = None
    shared_grading: bool = False


class AppPlan(Document):
    name: str
    python: str | None = None
    """`FILE:CLASS`, relative to the package's main folder."""
    connector: ConnectorPlan | None = None
    workspace: WorkspacePlan | None = None
    sandbox: SandboxPlan
    secrets: tuple[str, ...] = ()
    credentials: tuple[str, ...] = ()

    @property
    def packages(self) -> list[str]:
        files = self.workspace.files if self.workspace else ()
        return [*filter(None, (self.sandbox.package, self.sandbox.dockerfile, *files))]

    @property
    def loads_with_secrets(self) -> bool:
        """An MCP server must be started, or signed in to, before it lists its tools."""
        is_mcp = self.connector is not None and self.connector.kind == "mcp"
        return is_mcp and bool(self.secrets or self.credentials)


class EnvironmentPlan(Document):
    name: str
    digest: Digest
    apps: tuple[AppPlan, ...] = ()
    instructions: str = ""
    limits: Limits = Field(default_factory=Limits)
    max_concurrency: int | None = None
    on_reply: str | None = None
    """`APP.ACTION`."""
    seats: tuple[str, ...] = (SOLE_SEAT,)
    shared_seats: bool = False
    model: str | None = None
    """The assistant that its Apps may call."""

    @property
    def workspaces(self) -> list[AppPlan]:
        return [app for app in self.apps if app.workspace]

    @property
    def live_apps(self) -> tuple[str, ...]:
        """The remote systems that nothing resets, where one Trial may change what another finds."""
        return tuple(a.name for a in self.apps if (c := a.connector) and c.remote and not c.reset)

    def loading_plan(self) -> "Plan":
        """A Job of no Trials, which is granted only the secrets that loading the Apps takes."""
        apps = tuple(app for app in self.apps if app.loads_with_secrets)
        return Plan(
            project=self.name,
            benchmark=self.name,
            benchmark_digest=self.digest,
            tasks=self.digest,
            environment=self.model_copy(update={"apps": apps}),
            verifiers=(),
            agents=(),
        )


class VerifierPlan(Document):
    """A `match`, a `judge`, a `human`, or `check` and `reward` (`FILE:FUNCTION`) in a sandbox."""

    name: str
    weight: float = 1.0
    match: Match | None = None
    check: str | None = None
    reward: str | None = None
    sandbox: SandboxPlan | None = None
    secrets: tuple[str, ...] = ()
    max_seconds: float = 120
    judge: dict[str, str] | None = None
    human: dict[str, str] | None = None
    """`judge` and `human` hold the criteria, by name."""
    model: str | None = None
    """The assistant that judges, or that its code may call."""
    harbor: bool = False
    """Whether it runs each Task's own tests, which the Task's `expected` names."""

    @property
    def gives_score(self) -> bool:
        return any((self.match, self.check, self.judge, self.human, self.harbor))


class HarnessPlan(Document):
    """The built-in loop has no sandbox; any other Harness has `python` or `command`."""

    name: str = "native"
    python: str | None = None
    command: tuple[str, ...] | None = None
    sandbox: SandboxPlan | None = None
    secrets: tuple[str, ...] = ()
    """The names that the Harness declares and its Agent grants."""
    artifacts: tuple[str, ...] = ()
    granted: tuple[str, ...] = ()
    denied: tuple[str, ...] = ()
    """`granted` and `denied` are the Harness's capabilities, as the Environment's policy rules."""
    workspace: str | None = None
    """The App that it runs in. `sandbox` then holds only what it brings there."""


class Prices(Document):
    """US dollars for a million tokens."""

    input: Annotated[Decimal, Field(ge=0)]
    output: Annotated[Decimal, Field(ge=0)]
    cache_read: Annotated[Decimal, Field(ge=0)] | None = None
    cache_write: Annotated[Decimal, Field(ge=0)] | None = None
    cache_write_1h: Annotated[Decimal, Field(ge=0)] | None = None


class ModelPlan(Document):
    """One model, and how the gateway reaches it."""

    id: str
    """As the user wrote it, such as `openai/gpt-5`."""
    provider: Literal["openai", "anthropic", "endpoint", "replay"]
    name: str
    """What the provider calls it."""
    protocol: Protocol = "chat"
    base_url: str | None = None
    key: str | None = None
    """The name of the secret that holds the provider's key."""
    replay: Digest | None = None
    parameters: dict[str, Json] = Field(default_factory=dict)
    """Set on every request, over whatever the Harness sent."""
    prices: Prices | None = None


class AgentPlan(Document):
    name: str
    digest: Digest
    instructions: str = ""
    harness: HarnessPlan = Field(default_factory=HarnessPlan)
    model: ModelPlan | None = None
    extra_models: tuple[ModelPlan, ...] = ()

    @property
    def models(self) -> tuple[ModelPlan, ...]:
        return (self.model, *self.extra_models) if self.model else self.extra_models


class Plan(Document):
    version: Literal[1] = 1
    project: str
    benchmark: str
    benchmark_digest: Digest
    tasks: Digest
    attachments: tuple[Digest, ...] = ()
    """The packages that its Tasks name."""
    environment: EnvironmentPlan
    """A question set has an Environment with no Apps."""
    verifiers: tuple[VerifierPlan, ...]
    agents: tuple[AgentPlan, ...]
    """The Agents under test. Each in turn takes every seat that `opponents` leaves free."""
    opponents: dict[str, AgentPlan] = Field(default_factory=dict)
    """Seats that one Agent holds in every Trial."""
    assistants: tuple[AgentPlan, ...] = ()
    """The models of judges and simulated users, which take no seat."""
    attempts: Annotated[int, Field(ge=1)] = 1
    seed: int = 0
    concurrency: Annotated[int, Field(ge=1)] | None = None
    budget_usd: Annotated[Decimal, Field(gt=0)] | None = None
    runtime: str = "auto"
    train: bool = False
    """Whether the gateway records the token ids of every call."""
    shared_world: bool = False
    """Whether the attempts at a Task all get one seed, as a training group needs."""

    @property
    def players(self) -> tuple[AgentPlan, ...]:
        """Every Agent that takes a seat, each once."""
        return tuple({a.name: a for a in (*self.agents, *self.opponents.values())}.values())

    @property
    def is_harbor(self) -> bool:
        """Whether its Tasks are Harbor's, and are graded by their own tests."""
        return any(verifier.harbor for verifier in self.verifiers)

    @property
    def only_matches(self) -> bool:
        """Whether every Verifier is a `match`, so that a Task's expected value is a reference."""
        return all(verifier.match for verifier in self.verifiers)

    @property
    def callers(self) -> tuple[AgentPlan, ...]:
        return (*self.players, *self.assistants)

    def model_of(self, assistant: str) -> str:
        (found,) = (
            each.model.id for each in self.assistants if each.name == assistant and each.model
        )
        return found

    @property
    def sandboxes(self) -> tuple[SandboxPlan, ...]:
        found = (
            *(app.sandbox for app in self.environment.apps),
            *(verifier.sandbox for verifier in self.verifiers),
            *(agent.harness.sandbox for agent in self.players),
        )
        return tuple(sandbox for sandbox in found if sandbox)

    @property
    def packages(self) -> frozenset[str]:
        """The digest of every package that the Job needs."""
        found = (
            self.tasks,
            *self.attachments,
            *(digest for app in self.environment.apps for digest in app.packages),
            *(sandbox.package for sandbox in self.sandboxes),
            *(sandbox.dockerfile for sandbox in self.sandboxes),
            *(model.replay for agent in self.callers for model in agent.models),
        )
        return frozenset(digest for digest in found if digest)
