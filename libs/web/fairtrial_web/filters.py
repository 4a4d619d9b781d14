"""Which of a Job's Trials a URL asks for, and in what order."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, fields

from fairtrial_analysis.causes import cause_of
from fairtrial_formats.errors import InputError
from fairtrial_formats.results import TrialResult
from fairtrial_scores.estimates import passed

OUTCOMES = ("passed", "partial", "failed", "unscored", "review", "pending")
ORDERS: dict[str, Callable[[TrialResult], float]] = {
    "worst": TrialResult.standing,
    "best": lambda trial: 1 if trial.score is None else -trial.score,
    "longest": lambda trial: -trial.turns,
    "slowest": lambda trial: -(trial.seconds or 0),
    "costliest": lambda trial: -(trial.cost_usd or 0),
}


def outcome_of(trial: TrialResult) -> str:
    if trial.score is not None:
        return "passed" if passed(trial.score) else "partial" if trial.score > 0 else "failed"
    return {"awaiting_review": "review", "planned": "pending"}.get(trial.status, "unscored")


@dataclass(frozen=True)
class Filters:
    q: str = ""
    deep: str = ""
    """Whether `q` is also sought in conversations."""
    agent: str = ""
    task: str = ""
    outcome: str = ""
    cause: str = ""
    sort: str = ""
    view: str = ""

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Filters:
        found = cls(**{field.name: query.get(field.name, "") for field in fields(cls)})
        for name, known in (("outcome", OUTCOMES), ("sort", ORDERS)):
            if getattr(found, name) not in ("", *known):
                raise InputError(f"`{name}` must be one of {', '.join(known)}.")
        return found

    @property
    def query(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value}

    def choose(
        self, trials: Iterable[TrialResult], mentions: Callable[[TrialResult, str], bool]
    ) -> list[TrialResult]:
        sought = self.q.strip().casefold()
        chosen = [
            trial
            for trial in trials
            if self.agent in ("", trial.agent)
            and self.task in ("", trial.task)
            and (not self.outcome or self.outcome == outcome_of(trial))
            and (not self.cause or self.cause == cause_of(trial))
            and (not sought or mentions(trial, sought))
        ]
        return sorted(chosen, key=ORDERS[self.sort]) if self.sort else chosen
