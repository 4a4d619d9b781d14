"""The Trials of a stored Job that an export takes, and the labels that every form carries."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairtrial_evidence.jobs import (
    StoredTrial,
    current_plan,
    current_tasks,
    read_document,
    read_result,
    read_trial,
)
from fairtrial_evidence.marks import is_foreign
from fairtrial_formats.errors import InputError
from fairtrial_formats.receipt import Run
from fairtrial_formats.results import TrialResult
from fairtrial_scores.estimates import passed


class Selection:
    def __init__(
        self, folder: Path, agents: Collection[str] = (), min_score: float | None = None
    ) -> None:
        self.folder = folder
        self.result = read_result(folder)
        self.plan = None if is_foreign(folder) else current_plan(folder)
        self.left_out: Counter[str] = Counter()
        """By reason, the Trials that were chosen and not written."""
        self._run = read_document(Run, folder / "run.json")
        self._tasks = current_tasks(folder)
        self._agents = {agent.name: agent for agent in self.plan.agents} if self.plan else {}
        known = dict.fromkeys(trial.agent for trial in self.result.trials)
        if unknown := [agent for agent in agents if agent not in known]:
            raise InputError(f"This Job has no Agent {unknown[0]!r}. It has {', '.join(known)}.")
        self.trials = [
            trial
            for trial in self.result.trials
            if (not agents or trial.agent in agents)
            and (min_score is None or (trial.score is not None and passed(trial.score, min_score)))
        ]

    def folder_of(self, trial: TrialResult) -> Path:
        return self.folder / "trials" / trial.trial_id

    def stored(self, trial: TrialResult) -> StoredTrial | None:
        """None if it never ran. The Job's row counts: a regrade may have set the score aside."""
        return replace(read_trial(self.folder_of(trial)), result=trial) if trial.path else None

    def played(self, *, for_training: bool = False) -> Iterator[StoredTrial]:
        for trial in self.trials:
            # Anything but a plain yes is a no.
            if (
                for_training
                and self._tasks[trial.task].permissions.get("training", True) is not True
            ):
                self.left_out["its Task's permissions forbid training"] += 1
            elif (stored := self.stored(trial)) and stored.turns:
                yield stored
            else:
                self.left_out["it has no episode"] += 1

    def labels(self, trial: TrialResult) -> dict[str, Any]:
        task, agent = self._tasks[trial.task], self._agents.get(trial.agent)
        return {
            "version": 1,
            "job_id": self.result.job_id,
            "trial_id": trial.trial_id,
            "benchmark": self.result.benchmark,
            "agent": trial.agent,
            "task": trial.task,
            "attempt": trial.attempt,
            "status": trial.status,
            "score": trial.score,
            "scores": trial.scores,
            "stop_reason": trial.stop_reason,
            "error": trial.error.code.value if trial.error else None,
            "replayed": trial.replayed,
            "trust": self.result.trust,
            "provenance": {
                "fairtrial": self._run.fairtrial,
                "created": self._run.created,
                "benchmark": self.plan.benchmark_digest if self.plan else None,
                "regrade": trial.regrade,
                "agent": agent.digest if agent else None,
                "model": agent.model.id if agent and agent.model else None,
                "task": task.provenance,
            },
            "permissions": task.permissions,
        }


def feedback_on(stored: StoredTrial | None) -> str:
    """What the Verifiers said, and why there is no score if there is none."""
    if stored is None:
        return ""
    said = [f"{grade.verifier}: {grade.feedback}" for grade in stored.grades if grade.feedback]
    return "\n".join([*said, *([stored.result.error.message] if stored.result.error else ())])
