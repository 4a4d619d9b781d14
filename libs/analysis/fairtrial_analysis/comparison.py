"""Sets two Agents side by side, from one stored Job or two."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairtrial_analysis.changes import Change, changed_agent, changed_conditions, changed_task
from fairtrial_evidence.jobs import current_plan, current_tasks, read_document, read_result
from fairtrial_evidence.marks import refuse_foreign
from fairtrial_formats.errors import InputError
from fairtrial_formats.receipt import Lock
from fairtrial_formats.results import AgentResult, JobResult, TrialResult
from fairtrial_scores.pairing import Pairing, pair
from fairtrial_scores.summary import summarize


@dataclass(frozen=True)
class Side:
    job_id: str
    trust: str
    result: AgentResult
    """Over the Tasks that both sides have."""
    tasks_left_out: int


@dataclass(frozen=True)
class Comparison:
    baseline: Side
    candidate: Side
    paired: Pairing
    agent_changes: list[Change]
    condition_changes: list[Change]
    changed_tasks: list[str]
    """Those with one id and different content."""


class _Job:
    def __init__(self, folder: Path) -> None:
        refuse_foreign(folder, "compared")
        self.result: JobResult = read_result(folder)
        # A plan may say `auto`, and a regrade's names the Runtime of the regrade.
        ran_on = read_document(Lock, folder / "lock.json").runtime
        self.plan = current_plan(folder).model_copy(update={"runtime": ran_on or "auto"})
        self.agents = {agent.name: agent for agent in self.plan.agents}
        self.tasks = current_tasks(folder)

    def trials(self, agent: str, other: _Job) -> list[TrialResult]:
        if agent not in self.agents:
            raise InputError(f"There is no Agent {agent!r} in Job {self}.")
        return [t for t in self.result.trials if t.agent == agent and t.task in other.tasks]

    def side(self, trials: Sequence[TrialResult]) -> Side:
        (result,) = summarize(trials, self.plan.attempts)
        return Side(self.result.job_id, self.result.trust, result, len(self.tasks) - result.tasks)

    def __str__(self) -> str:
        return f"{self.result.job_id}, which has {', '.join(self.agents)}"


def _choose(old: _Job, new: _Job, named: Sequence[str]) -> tuple[str, str]:
    if len(named) > 2:
        raise InputError("Give --agent at most twice: the baseline, then the candidate.")
    if old is new:
        names = named or list(old.agents)
        if len(names) == len(set(names)) == 2:
            return names[0], names[1]
        raise InputError(f"Give a second Job, or name two Agents with --agent. This is Job {old}.")
    if len(old.agents) == len(new.agents) == 1 and not named:
        return next(iter(old.agents)), next(iter(new.agents))
    shared = [name for name in old.agents if name in new.agents]
    if names := named or shared * (len(shared) == 1):
        return names[0], names[-1]
    raise InputError(f"Choose with --agent between Job {old}, and Job {new}.")


def compare_jobs(baseline: Path, candidate: Path, agents: Sequence[str] = ()) -> Comparison:
    """`agents` names the baseline's and the candidate's, or one for both, where that is unclear."""
    old = _Job(baseline)
    new = old if candidate == baseline else _Job(candidate)
    first, second = _choose(old, new, agents)
    before, after = old.trials(first, new), new.trials(second, old)
    shared = [task for task in old.tasks if task in new.tasks]
    changed = [task for task in shared if changed_task(old.tasks[task], new.tasks[task])]
    # Ids default to row numbers, so unrelated Benchmarks share them.
    unrelated = old.plan.benchmark != new.plan.benchmark and changed == shared
    if not shared or unrelated:
        raise InputError(
            f"Job {old.result.job_id} on {old.plan.benchmark} and Job {new.result.job_id} on "
            f"{new.plan.benchmark} have no Task in common, so they cannot be compared."
        )
    return Comparison(
        baseline=old.side(before),
        candidate=new.side(after),
        paired=pair(before, after),
        agent_changes=changed_agent(old.agents[first], new.agents[second]),
        condition_changes=changed_conditions(old.plan, new.plan),
        changed_tasks=changed,
    )
