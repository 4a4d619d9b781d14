"""The moves of the built-in Agents that call no model."""

from collections.abc import Sequence

from fairtrial_formats.errors import Code, Fault
from fairtrial_formats.plan import (
    SCRIPTED_AGENTS,
    AgentPlan,
    Plan,
    ReferenceAction,
    ReferenceReply,
    Task,
)

Script = Sequence[ReferenceAction | ReferenceReply]
CANNED_REPLY = "Done. I have completed the task, and everything is as you asked."


def plays_reference(agent: AgentPlan) -> bool:
    return agent.harness.sandbox is None and agent.harness.name == "reference"


def script_for(plan: Plan, agent: AgentPlan, task: Task) -> Script | None:
    """None for any other Agent, which must never be sent a Task's reference."""
    if agent.harness.sandbox or agent.harness.name not in SCRIPTED_AGENTS:
        return None
    if plays_reference(agent):
        return _reference(plan, task)
    said = {"canned": CANNED_REPLY, "echo": task.instructions}.get(agent.harness.name)
    return [ReferenceReply(reply=said)] if said else []


def _reference(plan: Plan, task: Task) -> Script:
    if task.reference is not None:
        return task.reference
    if plan.only_matches:
        answer = task.expected[0] if isinstance(task.expected, list) else task.expected
        return [ReferenceReply(reply=str(answer))]
    raise Fault(Code.NO_REFERENCE, f"Task {task.id!r} has no `reference` to play.")
