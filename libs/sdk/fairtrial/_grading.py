"""Calls a Verifier's functions, and refuses what is not a score."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from fairtrial._calling import call
from fairtrial.submitted import SubmissionError
from fairtrial.verifier import Episode, Step, Verdict

MAX_FEEDBACK_CHARACTERS = 100_000


class NotAScore(ValueError):
    pass


def _number(value: Any, what: str) -> float:
    # `__float__` admits bool, Decimal, Fraction and NumPy's numbers, and leaves out text.
    if not hasattr(value, "__float__") or not math.isfinite(value):
        raise NotAScore(f"{what} is {value!r:.200}, which is not a finite number")
    return float(value)


def _score(value: Any, what: str) -> float:
    if not 0 <= (score := _number(value, what)) <= 1:
        raise NotAScore(f"{what} is {score}, which is not between 0 and 1")
    return score


def _scores(values: Mapping[str, Any], what: str) -> dict[str, float]:
    return {str(name): _score(value, f"{what} {name!r}") for name, value in values.items()}


def run_check(check: Callable[[Episode], Any], episode: Episode) -> Verdict:
    try:
        result = call(check, episode)
    except SubmissionError as error:
        result = Verdict(0, feedback=str(error))
    if result is None:
        raise NotAScore("check() returned None. Return a bool, a number from 0 to 1, or a Verdict")
    verdict = result if isinstance(result, Verdict) else Verdict(result)
    return Verdict(
        _score(verdict.score, "the score that check() returned"),
        _scores(verdict.scores, "the subscore"),
        str(verdict.feedback)[:MAX_FEEDBACK_CHARACTERS].encode(errors="replace").decode(),
        _scores(verdict.seats, "the score of seat"),
    )


def run_reward(reward: Callable[[Step], Any], step: Step) -> float | None:
    result = call(reward, step)
    return None if result is None else _number(result, "what reward() returned")
