"""Runs each Verifier on a case, and weighs their grades."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

from pydantic import Field, ValidationError

from fairtrial_formats.controls import Controls
from fairtrial_formats.document import Document
from fairtrial_formats.errors import Code, Fault
from fairtrial_formats.plan import VerifierPlan
from fairtrial_formats.results import Grade, Grading, Query, Reward
from fairtrial_formats.values import dumps, loads
from fairtrial_runner.templates import started
from fairtrial_sandbox.interface import Ended, Sandbox
from fairtrial_scores.matching import match
from fairtrial_trust.redaction import Redactor
from fairtrial_verifier.case import Case, Refused
from fairtrial_verifier.copies import Copies
from fairtrial_verifier.harbor import grade_by_tests
from fairtrial_verifier.judge import judge
from fairtrial_verifier.panel import Loaded, Panel, Verifier
from fairtrial_verifier.submissions import Submissions, submissions_on

_Score = Annotated[float, Field(ge=0, le=1)]


class _Verdict(Document):
    score: _Score
    scores: dict[str, _Score]
    seats: dict[str, _Score]
    feedback: str


class _Result(Document):
    """A sandbox's last message. It is checked here too, where no project code runs."""

    verdict: _Verdict | None = None
    rewards: list[float | None] = Field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True)
class Hearing:
    """What came of running one Verifier."""

    grade: Grade
    rewards: Sequence[Reward] = ()
    logs: Mapping[str, bytes] = field(default_factory=dict)
    controls: Mapping[str, Controls] = field(default_factory=dict)
    """`logs` and `controls` are by sandbox."""
    denials: Sequence[str] = field(default=())


def stands(plan: VerifierPlan, grade: Grade, rewards: Sequence[Reward] = ()) -> Hearing:
    """A grade that was given before, under the name and the weight that its Verifier has now."""
    return Hearing(grade.model_copy(update={"verifier": plan.name, "weight": plan.weight}), rewards)


async def hear(panel: Panel, verifier: Verifier, case: Case) -> Hearing:
    plan = verifier.plan
    if verifier.code:
        return await _hear_in_sandbox(plan, verifier.code, case)
    if plan.judge:
        return Hearing(await judge(panel.gateway, plan, case, panel.instructions))
    if plan.harbor:
        grade, output, controls = await grade_by_tests(plan, case)
        own = {plan.name: controls} if controls else {}
        return Hearing(grade, logs={plan.name: output.encode()}, controls=own)
    if plan.human:
        return Hearing(Grade(verifier=plan.name, weight=plan.weight, awaiting_review=True))
    assert plan.match
    passed, feedback = match(plan.match, case.answer, case.task.expected)
    return Hearing(Grade(verifier=plan.name, weight=plan.weight, score=passed, feedback=feedback))


async def _hear_in_sandbox(plan: VerifierPlan, code: Loaded, case: Case) -> Hearing:
    secrets: Mapping[str, str] = {}
    if plan.secrets:
        secrets = await case.node.fetch_secrets(case.execution, f"verifier:{plan.name}")
    redactor = Redactor(secrets)
    asked: list[Query] = []
    copies = Copies(case)
    given = case.brief | {"secrets": secrets, "model": case.models.get(plan.name)}
    async with started(code.template) as sandbox, submissions_on(code.bench) as submissions:
        try:
            async with asyncio.timeout(plan.max_seconds) as clock:
                answer = partial(_answer, case, asked, submissions, copies, clock)
                message = await _converse(sandbox, given, answer)
            result = _Result.model_validate(redactor.value(message))
        except TimeoutError:
            result = _Result(error=f"it took more than {plan.max_seconds:g} seconds (max_seconds)")
        except Ended:
            result = _Result(error=f"it died: {(await sandbox.kill()).cause}")
        except ValidationError, ValueError:
            result = _Result(error="its result is not a verdict")
        except Fault as fault:
            if fault.code is not Code.VERIFIER_ERROR:
                raise
            result = _Result(error=fault.message)
        await sandbox.kill()
    queries = tuple(Query(**redactor.value(dict(query))) for query in asked)
    verdict = dict(result.verdict or {})
    error = result.error or ("it gave no verdict" if plan.check and not verdict else None)
    grade = Grade(verifier=plan.name, weight=plan.weight, queries=queries, error=error, **verdict)
    rewards = [
        Reward(verifier=plan.name, step=number, seat=step.seat, reward=reward)
        for number, (step, reward) in enumerate(zip(case.episode.steps, result.rewards))  # noqa: B905
        if reward is not None
    ]
    denials = [redactor.text(host) for host in sandbox.denials]
    logs, controls = {plan.name: sandbox.log}, {plan.name: code.template.controls}
    if submissions.template:
        name = f"{plan.name}.submitted"
        logs[name], controls[name] = submissions.log, submissions.template.controls
    if copies.controls:
        controls[f"{plan.name}.copy"] = copies.controls
    logs = {name: redactor.data(log) for name, log in logs.items() if log}
    return Hearing(grade, rewards, logs, controls, denials)


async def _answer(
    case: Case,
    asked: list[Query],
    submissions: Submissions,
    copies: Copies,
    clock: asyncio.Timeout,
    question: Mapping[str, Any],
) -> bytes:
    if question["ask"] not in (*Submissions.QUESTIONS, Copies.QUESTION):
        return await case.reply_to(question, asked)
    # Submitted code has a clock of its own. Being slow must earn it a 0, and not a missing score.
    now = asyncio.get_running_loop().time
    left = (clock.when() or 0) - now()
    clock.reschedule(None)
    try:
        asked_of = copies if question["ask"] == Copies.QUESTION else submissions
        return await asked_of.reply_to(question)
    finally:
        clock.reschedule(now() + left)


async def _converse(
    sandbox: Sandbox, given: Mapping[str, Any], answer: Callable[[Any], Awaitable[bytes]]
) -> Any:
    await sandbox.send(dumps(given))
    while "ask" in (message := loads(await sandbox.receive())):
        # Each answer is two messages: a refusal, which is empty if there is none, then the content.
        try:
            content = await answer(message)
        except Refused as refusal:
            await sandbox.send(str(refusal).encode() or b"refused")
        else:
            await sandbox.send(b"")
            await sandbox.send(content)
    return message


def weigh(grades: Sequence[Grade], tested: Sequence[str], seats: Sequence[str]) -> Grading:
    """Each seat's score is a weighted mean. The Trial's is the mean over the tested seats."""
    grades = tuple(_with_known_seats(grade, seats) for grade in grades)
    if any(grade.error or grade.awaiting_review for grade in grades):
        return Grading(score=None, grades=grades)
    scored = [(grade, grade.score) for grade in grades if grade.score is not None]
    total = math.fsum(grade.weight for grade, _ in scored)
    by_seat = {
        seat: math.fsum(grade.weight * grade.seats.get(seat, score) for grade, score in scored)
        / total
        for seat in seats
    }
    score = math.fsum(by_seat[seat] for seat in tested) / len(tested)
    return Grading(score=score, seats=by_seat if len(seats) > 1 else {}, grades=grades)


def _with_known_seats(grade: Grade, seats: Sequence[str]) -> Grade:
    if unknown := grade.seats.keys() - set(seats):
        error = f"it scored the seat {min(unknown)!r}, but the seats are {', '.join(seats)}"
        return grade.model_copy(update={"error": error})
    return grade
