"""What has changed in a project since one of its Trials ran."""

import os
from pathlib import Path

from fairtrial_analysis.changes import Change, changed_agent, changed_conditions, changed_task
from fairtrial_formats.plan import Plan, Task
from fairtrial_project.project import Project
from fairtrial_project.revisions import resolved_now


def drift(start: Path, plan: Plan, agent: str, task: Task) -> list[Change]:
    """Raises `InputError` if the project could no longer run the Trial."""
    now = resolved_now(Project.find(start), plan, [agent], [task], os.environ)
    then = next(each for each in plan.agents if each.name == agent)
    changes = (
        *changed_task(task, now.read_tasks()[0]),
        *changed_conditions(plan, now.plan),
        *changed_agent(then, now.plan.agents[0], "agent"),
    )
    # These follow the shell's variables and the choice of Tasks, not the project's files.
    return [change for change in changes if not change.field.endswith((".base_url", ".replay"))]
