"""What differs between two plans, Agents or Tasks, in the words of a manifest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fairtrial_formats.document import Json
from fairtrial_formats.plan import AgentPlan, Plan, Task

_OF_THE_TASKS = {"benchmark_digest", "tasks", "attachments"}
_NOT_A_CONDITION = {"project", "agents", "concurrency", "train", *_OF_THE_TASKS}


@dataclass(frozen=True)
class Change:
    field: str
    before: Json
    after: Json


def _by_name(value: Any) -> Any:
    named = isinstance(value, list) and all(isinstance(v, dict) and "name" in v for v in value)
    return {item["name"]: item for item in value} if named and value else value


def _changes(before: Any, after: Any, field: str = "") -> Iterator[Change]:
    before, after = _by_name(before), _by_name(after)
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            # An object's digest changes along with the field that tells how.
            if key != "digest":
                name = f"{field}.{key}" if field else key
                yield from _changes(before.get(key), after.get(key), name)
    elif before != after:
        yield Change(field.replace("sandbox.package", "code"), before, after)


def changed_conditions(before: Plan, after: Plan) -> list[Change]:
    """Whatever can move a score, apart from the Agent and the Tasks."""
    old, new = (plan.model_dump(mode="json", exclude=_NOT_A_CONDITION) for plan in (before, after))
    return list(_changes(old, new))


def changed_agent(before: AgentPlan, after: AgentPlan, field: str = "") -> list[Change]:
    hidden: Any = {"name": True, "model": {"name"}}
    old, new = (agent.model_dump(mode="json", exclude=hidden) for agent in (before, after))
    return list(_changes(old, new, field))


def changed_task(before: Task, after: Task) -> list[Change]:
    if before == after:
        return []
    old, new = (task.as_graded.model_dump() for task in (before, after))
    return [Change(f"task.{key}", old[key], new[key]) for key in old if old[key] != new[key]]
