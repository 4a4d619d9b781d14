"""Turns what a person asked for into a plan, and the packages that the plan names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from fairtrial_formats.errors import InputError
from fairtrial_formats.package import File, Files
from fairtrial_formats.plan import TASKS_FILE, AgentPlan, EnvironmentPlan, Plan, Task
from fairtrial_project.agents import Cast, open_cast, resolve_agent
from fairtrial_project.assistants import resolve_assistants, with_judge_model
from fairtrial_project.benchmarks import Benchmark, resolve_benchmark
from fairtrial_project.environments import resolve_world
from fairtrial_project.fields import MAX_USD, NAME
from fairtrial_project.manifests import EnvironmentManifest
from fairtrial_project.models import resolve_models
from fairtrial_project.packages import Packages
from fairtrial_project.problems import Problems, quoted
from fairtrial_project.project import Project
from fairtrial_project.replays import Replays
from fairtrial_project.secrecy import Secrecy
from fairtrial_project.tasks import select_tasks, with_attachments

MAX_ATTEMPTS = 100_000
MAX_TRIALS = 10_000_000


@dataclass(frozen=True)
class JobRequest:
    benchmark: str | None = None
    models: Sequence[str] = ()
    agents: Sequence[str] = ()
    tasks: Sequence[str] = ()
    limit: int | None = None
    attempts: int = 1
    seed: int = 0
    concurrency: int | None = None
    runtime: str | None = None
    budget_usd: Decimal | None = None
    seats: Mapping[str, str] = field(default_factory=dict)
    """The Agent or model that holds a seat in every Trial."""
    train: bool = False
    shared_world: bool = False
    judge_model: str | None = None
    harnesses: Sequence[str] = ()
    """What `models` play in."""


@dataclass(frozen=True)
class Resolved:
    plan: Plan
    packages: dict[str, Files]
    tables: tuple[Path, ...]
    """What the table of Tasks was made from."""

    def read_tasks(self) -> list[Task]:
        table = self.packages[self.plan.tasks][TASKS_FILE].source
        assert isinstance(table, bytes)
        return [Task.model_validate_json(line) for line in table.splitlines()]


@dataclass(frozen=True)
class ResolvedEnvironment:
    environment: EnvironmentPlan
    runtime: str
    packages: dict[str, Files]


@dataclass(frozen=True)
class Pinned:
    """A Benchmark as it was once read, for any number of Jobs."""

    name: str
    benchmark: Benchmark
    packages: Mapping[str, Files]


def pin_benchmark(project: Project, request: JobRequest) -> Pinned:
    check_request(request)
    packages = Packages()
    name = request.benchmark or project.only("Benchmark", "--benchmark")
    benchmark = resolve_benchmark(project, name, request.runtime, packages)
    return Pinned(name, benchmark, packages.by_digest)


def resolve_job(
    project: Project, request: JobRequest, environ: Mapping[str, str], pinned: Pinned | None = None
) -> Resolved:
    """`environ` is read for the providers' base URLs, and for nothing else."""
    check_request(request)
    pinned = pinned or pin_benchmark(project, request)
    name, benchmark, packages = pinned.name, pinned.benchmark, Packages()
    packages.by_digest.update(pinned.packages)
    ids = select_tasks(benchmark.tasks, request.tasks, request.limit)
    cast = open_cast(
        project, benchmark.world, request.models, request.agents, request.seats, request.harnesses
    )
    if (trials := len(ids) * len(cast.under_test) * request.attempts) > MAX_TRIALS:
        raise InputError(f"This is {trials:,} Trials, and a Job holds {MAX_TRIALS:,}. Split it.")
    replays = Replays(project, ids, request.attempts, packages)
    verifiers = with_judge_model(benchmark.verifiers, request.judge_model)
    assistants = resolve_assistants(benchmark.world.plan, verifiers, replays, environ)
    agents = _agents(benchmark, cast, replays, environ)
    plan = Plan(
        project=project.name,
        benchmark=name,
        benchmark_digest=benchmark.digest,
        tasks=packages.add({TASKS_FILE: File(b"".join(benchmark.tasks[task] for task in ids))}),
        environment=benchmark.world.plan,
        verifiers=verifiers,
        assistants=assistants,
        agents=tuple(agents[agent] for agent in cast.under_test),
        opponents={seat: agents[agent] for seat, agent in cast.fixed_seats.items()},
        attempts=request.attempts,
        seed=request.seed,
        concurrency=request.concurrency,
        budget_usd=request.budget_usd,
        runtime=benchmark.world.runtime,
        train=request.train,
        shared_world=request.shared_world,
    )
    plan = with_attachments(plan, (benchmark.tasks[task] for task in ids))
    needed = {digest: packages.by_digest[digest] for digest in sorted(plan.packages)}
    return Resolved(plan, needed, tuple(benchmark.secrecy.table))


def resolve_environment(
    project: Project, name: str, runtime: str | None = None
) -> ResolvedEnvironment:
    check_request(JobRequest(runtime=runtime))
    packages = Packages()
    opened = project.open("Environment", name, EnvironmentManifest)
    world = resolve_world(opened, runtime, Secrecy(project).from_apps(), packages)
    return ResolvedEnvironment(world.plan, world.runtime, packages.by_digest)


def _agents(
    benchmark: Benchmark, cast: Cast, replays: Replays, environ: Mapping[str, str]
) -> dict[str, AgentPlan]:
    # Every model comes first, so that each replay file is known before any Harness is packed.
    models = {name: resolve_models(agent, environ, replays) for name, agent in cast.opened.items()}
    world, secrecy = benchmark.world, benchmark.secrecy
    hidden = (
        secrecy.from_instructions(),
        secrecy.from_harnesses(world.sources, benchmark.verifier_sources, replays.read),
    )
    plans, problems = {}, Problems()
    for name, agent in cast.opened.items():
        with problems.at(agent.place):
            plans[name] = resolve_agent(
                replays.project, agent, models[name], world, hidden, replays.packages
            )
    problems.check()
    return plans


def check_request(request: JobRequest) -> None:
    ranges = (
        ("--attempts", request.attempts, 1, MAX_ATTEMPTS),
        ("--limit", request.limit, 1, 2**63 - 1),
        ("--concurrency", request.concurrency, 1, 100_000),
        ("--seed", request.seed, -(2**63), 2**63 - 1),
    )
    wrong = [
        f"{flag} must be at {f'least {low:,}' if value < low else f'most {high:,}'}, not {value}."
        for flag, value, low, high in ranges
        if value is not None and not low <= value <= high
    ]
    budget = request.budget_usd
    if budget is not None and not (Decimal(budget).is_finite() and 0 < budget <= MAX_USD):
        wrong.append(f"--budget-usd must be above 0 and at most {MAX_USD:,}, not {budget}.")
    if request.runtime is not None and not re.fullmatch(NAME, request.runtime):
        wrong.append(f"--runtime takes a name such as jail, not {quoted(request.runtime)}.")
    if wrong:
        raise InputError("\n".join(wrong))
