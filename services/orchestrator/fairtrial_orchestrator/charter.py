"""What the API tells workers of a run, and of each Trial in it."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal, NamedTuple

import orjson

from fairtrial_evidence.store import Store
from fairtrial_evidence.trials import Trial, planned_trials, trial_of
from fairtrial_formats.document import Document
from fairtrial_formats.plan import TASKS_FILE, Plan, Task
from fairtrial_formats.results import Grade
from fairtrial_orchestrator.agenda import Agenda, Purpose
from fairtrial_orchestrator.preparation import Booking
from fairtrial_wire.node import Node


class Charter(Document):
    version: Literal[1] = 1
    plan: Plan
    used: Plan
    """As much of the plan as this run uses."""
    purpose: Purpose
    regrade: int
    reviews: dict[str, Grade]
    runtime: str | None
    concurrency: int
    spent_usd: Decimal
    """By earlier runs."""
    started: float

    def booking(self, node: Node, store: Store, job: str) -> Booking:
        """Its agenda has no results yet."""
        table = store.package(self.plan.tasks) / TASKS_FILE
        agenda = Agenda(
            store,
            node.identity.root,
            job,
            self.plan,
            table,
            self.purpose,
            self.regrade,
            reviews=self.reviews,
        )
        return Booking(node, agenda, self.runtime, Counter(), self.concurrency)


class Ticket(NamedTuple):
    """A Trial, as it waits in the queue."""

    run: int
    offset: int
    """Of its Task's line in the table."""
    attempt: int
    agent: int
    failures: int = 0
    """How often a worker that could not run it has handed it back."""

    @classmethod
    def parse(cls, payload: bytes) -> Ticket:
        return cls(*orjson.loads(payload))

    def to_json(self) -> bytes:
        return b"[%d,%d,%d,%d,%d]" % self

    def trial(self, agenda: Agenda) -> Trial:
        with agenda.table.open("rb") as table:
            table.seek(self.offset)
            task = Task.model_validate_json(table.readline())
        return trial_of(agenda.job, agenda.plan.agents[self.agent], task, self.attempt)


def tickets_for(agenda: Agenda, run: int) -> Iterator[bytes]:
    """One for each Trial that needs work, in the plan's order."""
    places = {agent.name: place for place, agent in enumerate(agenda.plan.agents)}
    offset = 0
    with agenda.table.open("rb") as table:
        for line in table:
            for trial in planned_trials(agenda.job, agenda.plan, [Task.model_validate_json(line)]):
                if agenda.need(trial.id):
                    yield Ticket(run, offset, trial.attempt, places[trial.agent.name]).to_json()
            offset += len(line)
