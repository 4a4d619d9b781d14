"""Why one Trial scored as it did, from the causes that are not the Agent's to those that are."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fairtrial_analysis.causes import cause_of
from fairtrial_analysis.changes import Change
from fairtrial_analysis.drift import drift
from fairtrial_analysis.patterns import Pattern, find_patterns
from fairtrial_evidence.damage import reading
from fairtrial_evidence.episodes import stored_episode
from fairtrial_evidence.jobs import (
    StoredTrial,
    current_plan,
    current_tasks,
    read_document,
    read_trial,
)
from fairtrial_evidence.marks import import_of, refuse_foreign
from fairtrial_evidence.sealed import SealedEpisode
from fairtrial_evidence.store import read_blob
from fairtrial_formats.document import Json
from fairtrial_formats.errors import InputError
from fairtrial_formats.patches import diff, restore
from fairtrial_formats.plan import Limits, Plan, Task
from fairtrial_formats.receipt import Input, Receipt
from fairtrial_formats.records import Call
from fairtrial_formats.results import Grade, TrialResult
from fairtrial_formats.trajectory import ToolUse


@dataclass(frozen=True)
class Diagnosis:
    result: TrialResult
    cause: str | None
    breakage: list[str]
    instructions: str
    inputs: tuple[Input, ...]
    changed_since: list[Change]
    """From what ran to what the project holds now."""
    not_compared: str | None
    """Why the project could not be compared with what ran."""
    first_observation: str
    actions: list[ToolUse]
    patterns: list[Pattern]
    stop: str
    state_changes: list[Change]
    answer: str | None
    expected: Json
    grades: tuple[Grade, ...]


def _breakage(trial: StoredTrial, receipt: Receipt, episode: SealedEpisode) -> Iterator[str]:
    result = trial.result
    if result.error:
        yield f"It has no score ({result.error.code}): {result.error.message}"
    if result.executions > 1:
        yield f"It took {result.executions} executions. This is the one that counts."
    if trial.tracebacks:
        yield f"An App raised in {len(trial.tracebacks)} of its actions:\n{trial.tracebacks[0]}"
    for error in trial.answer.errors.values() if trial.answer else ():
        yield f"The Harness failed:\n{error}"
    for error, times in Counter(call.error for call in episode.calls if call.error).most_common(3):
        yield f"{times} of its model calls failed: {error}"
    if cut := sum(map(_was_cut_off, episode.calls)):
        yield f"{cut} of the model's replies reached the limit on output tokens."
    if lost := sorted({what for call in episode.calls for what in call.lost}):
        yield f"This did not get through to the provider, or back: {', '.join(lost)}."
    for denial in list(dict.fromkeys(receipt.network_denials))[:3]:
        yield f"A connection was denied: {denial}"


def _was_cut_off(call: Call) -> bool:
    match call.response:
        case (
            {"choices": [{"finish_reason": "length"}, *_]}
            | {"stop_reason": "max_tokens"}
            | {"incomplete_details": {"reason": "max_output_tokens"}}
        ):
            return True
    return False


def _stop(result: TrialResult, limits: Limits) -> str:
    return {
        "environment_terminated": "The Environment ended the episode.",
        "agent_finished": "The Agent chose to stop.",
        "max_turns": f"It reached the limit of {limits.max_turns:,} turns.",
        "max_actions": f"It reached the limit of {limits.max_actions:,} actions.",
        "max_seconds": f"It reached the limit of {limits.max_seconds:g} seconds.",
        "max_cost": f"Its next call would have passed the limit of ${limits.max_cost_usd}.",
        "context_exceeded": "The conversation outgrew the model's context.",
        "harness_error": "The Harness failed, and the episode was graded as it stood.",
        None: "The episode did not come to an end of its own.",
    }[result.stop_reason]


def _at(value: Any, pointer: str) -> Any:
    for part in pointer.split("/")[1:]:
        key = part.replace("~1", "/").replace("~0", "~")
        value = value[int(key) if isinstance(value, list) else key]
    return value


def _state_changes(episode: SealedEpisode, job: Path) -> Iterator[Change]:
    for app, snapshots in episode.snapshots.items():
        states = restore(map(vars, snapshots), partial(read_blob, job))
        first = last = next(states)
        for state in states:
            last = state
        for change in diff(first, last):
            before = None if change["op"] == "add" else _at(first, change["path"])
            yield Change(
                app + change["path"].replace("~1", "/").replace("~0", "~"),
                before,
                change.get("value"),
            )


def _actions(episode: SealedEpisode) -> list[ToolUse]:
    return [
        ToolUse(
            id=str(index + 1),
            tool=step.tool or "(reply)",
            arguments=step.arguments,
            result=step.observation,
            step=index,
            error=step.error,
        )
        for index, step in enumerate(episode.steps)
    ]


def _since(job: Path, plan: Plan, agent: str, task: Task) -> tuple[list[Change], str | None]:
    if import_of(job):
        return [], "The Job was imported."
    try:
        return drift(job, plan, agent, task), None
    except InputError as error:
        return [], str(error)


def diagnose(folder: Path, *, in_project: bool = True) -> Diagnosis:
    """Outside a project, there is nothing that could have changed since it ran."""
    job = folder.parent.parent
    refuse_foreign(job, "diagnosed")
    trial, plan = read_trial(folder), current_plan(job)
    receipt = read_document(Receipt, trial.artifacts.with_name("receipt.json"))
    episode = stored_episode(trial.artifacts)
    with reading(folder):
        task = current_tasks(job)[trial.result.task]
        actions, state_changes = _actions(episode), list(_state_changes(episode, job))
    changed_since, not_compared = (
        _since(job, plan, trial.result.agent, task) if in_project else ([], None)
    )
    return Diagnosis(
        result=trial.result,
        cause=cause_of(trial.result),
        breakage=list(_breakage(trial, receipt, episode)),
        instructions=task.instructions,
        inputs=read_document(Receipt, trial.graded.with_name("receipt.json")).inputs,
        changed_since=changed_since,
        not_compared=not_compared,
        first_observation=episode.opening,
        actions=actions,
        patterns=find_patterns(actions),
        stop=_stop(trial.result, receipt.limits),
        state_changes=state_changes,
        answer=trial.answer.answer if trial.answer else None,
        expected=None if plan.is_harbor else task.expected,
        grades=trial.grades,
    )
