"""What a Job and its Trials came to: each `result.json`."""

from typing import Literal

from pydantic import Field

from fairtrial_formats.document import Document, Json
from fairtrial_formats.records import Error, Usage

GRADING_FILE = "verifiers.json"
REWARDS_FILE = "rewards.jsonl"

Status = Literal[
    "planned",
    "running",
    "awaiting_review",
    "succeeded",
    "failed",
    "cancelled",
    "interrupted",
    "imported",
]
"""`imported` is another tool's trace, which is never scored."""
StopReason = Literal[
    "environment_terminated",
    "agent_finished",
    "max_turns",
    "max_actions",
    "max_seconds",
    "max_cost",
    "context_exceeded",
    "harness_error",
]


class Query(Document):
    """A Verifier's question to an App, kept so that a regrade can answer it."""

    app: str
    action: str
    arguments: dict[str, Json]
    result: Json = None
    error: str | None = None
    may_change: bool = False
    """The action is not `read_only`, so the App's later answers may depend on it."""


class Reward(Document):
    """A line of `rewards.jsonl`."""

    version: Literal[1] = 1
    verifier: str
    step: int
    """Counts the episode's steps from 0."""
    seat: str
    reward: float


class Grade(Document):
    """One Verifier's judgement. One with only a `reward` has no score."""

    verifier: str
    weight: float
    score: float | None = None
    scores: dict[str, float] = Field(default_factory=dict)
    seats: dict[str, float] = Field(default_factory=dict)
    feedback: str = ""
    error: str | None = None
    queries: tuple[Query, ...] = ()
    awaiting_review: bool = False
    reviewer: str | None = None
    """Who gave the grade of a `human` Verifier."""


class Grading(Document):
    """Everything that the verifier witnessed: `verifiers.json`."""

    version: Literal[1] = 1
    score: float | None
    seats: dict[str, float] = Field(default_factory=dict)
    grades: tuple[Grade, ...]


class TrialResult(Document):
    version: Literal[1] = 1
    trial_id: str
    agent: str
    task: str
    attempt: int
    group: str | None = None
    status: Status
    stop_reason: StopReason | None = None
    score: float | None = None
    scores: dict[str, float] = Field(default_factory=dict)
    seat_scores: dict[str, float] = Field(default_factory=dict)
    error: Error | None = None
    executions: int = 0
    app_errors: int = 0
    app_isolation: str | None = None
    turns: int = 0
    actions: int = 0
    seconds: float | None = None
    usage: Usage | None = None
    cost_usd: float | None = None
    overhead_usd: float | None = None
    """What is known of the cost of judges, simulated users and executions that do not count."""
    replayed: bool = False
    regrade: int = 0
    """The regrade whose Verifiers gave the score; 0 for the Job's own."""
    path: str | None = None

    def standing(self) -> float:
        """Sorts the worst first: no score, then by score, and last what has not been played."""
        return 2 if self.path is None else -1 if self.score is None else self.score


class Answer(Document):
    """How the Harness ended: the artifacts' `result.json`."""

    version: Literal[1] = 1
    answer: str | None
    answers: dict[str, str]
    """By seat."""
    errors: dict[str, str]
    """By seat, what its Harness failed with."""


class AgentResult(Document):
    agent: str
    score: float | None
    """The mean over Tasks of the mean of their scored attempts; None if none was scored."""
    interval: tuple[float, float] | None
    """A 95% interval, over Tasks or their groups."""
    bounds: tuple[float, float]
    """The score had every unscored Trial failed, and had every one passed."""
    planned: int
    scored: int
    tasks: int
    scores: dict[str, float]
    """The same mean for each Verifier and subscore."""
    pass_at_k: dict[str, float | None]
    pass_hat_k: dict[str, float | None]
    cost_usd: float | None
    usage: Usage | None
    executions: int
    app_errors: int
    stop_reasons: dict[str, int]
    replayed: bool


class JobSummary(Document):
    """A Job's result without its Trials: `summary.json`."""

    version: Literal[1] = 1
    job_id: str
    status: Status
    path: str
    benchmark: str
    created: str
    seconds: float | None = None
    trust: str = "self_reported"
    error: Error | None = None
    """What stopped the Job early."""
    live_apps: tuple[str, ...] = ()
    """The Apps that are live remote systems, and were not reset between Trials."""
    shared_grading: int = 0
    """How many Trials were graded in the Agent's own container."""
    first_app_error: str | None = None
    first_harness_error: str | None = None
    agents: tuple[AgentResult, ...]
    """Ranked by the lower bound, so that losing a Trial never helps."""


class JobResult(JobSummary):
    trials: tuple[TrialResult, ...]

    def summary(self) -> JobSummary:
        return JobSummary(**{name: getattr(self, name) for name in JobSummary.model_fields})
