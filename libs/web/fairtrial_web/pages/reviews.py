"""The review queue. It shows neither the Agent's name nor another Verifier's grade."""

from contextlib import suppress

from aiohttp import web

from fairtrial._grading import MAX_FEEDBACK_CHARACTERS
from fairtrial_analysis.reviews import human_grade
from fairtrial_formats.errors import FairtrialError, InputError
from fairtrial_formats.results import Grade
from fairtrial_web.conversations import conversation_of
from fairtrial_web.problems import status_of
from fairtrial_web.visits import Visit

_FINAL = "This Trial awaits no such review. One that was given is final."


def _queue(visit: Visit) -> list[tuple[str, str]]:
    """Within a Job it goes by id, since the plan's order would tell the Agents apart."""
    library = visit.library
    return [
        (job, trial)
        for job in library.reviewable(visit.parts.get("job") or visit.query.get("job"))
        for trial in sorted(
            t.trial_id for t in library.result(job).trials if t.status == "awaiting_review"
        )
    ]


def _go_to(visit: Visit, entry: tuple[str, str], **query: object) -> web.HTTPSeeOther:
    return web.HTTPSeeOther(visit.trial_url(*entry, "review", **query))


def first(visit: Visit) -> web.Response:
    if queue := _queue(visit):
        wanted = (entry for entry in queue if entry[0] == visit.query.get("job"))
        raise _go_to(visit, next(wanted, queue[0]))
    return visit.render("reviewed")


def review(visit: Visit, problem: str | None = None, status: int = 200) -> web.Response:
    queue, awaited = _queue(visit), visit.library.awaited(*visit.ids)
    if not awaited or visit.ids not in queue:
        raise InputError(_FINAL)
    named = (each for each in awaited if each.verifier.name == visit.form.get("verifier"))
    at, files = queue.index(visit.ids), visit.library.trial(*visit.ids)
    return visit.render(
        "review",
        status=status,
        awaited=next(named, awaited[0]),
        conversation=conversation_of(visit, files, awaited[0].trial),
        files=[
            file
            for record in files.records()
            for file in record.files
            if record.counts and file.name.startswith("artifacts/harness/")
        ],
        position=(at + 1, len(queue)),
        previous=queue[at - 1] if at else None,
        following=queue[at + 1] if at + 1 < len(queue) else None,
        most=MAX_FEEDBACK_CHARACTERS,
        problem=problem,
    )


def _score(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (score := float(text)) <= 1:
            return score
    raise InputError("Give a score from 0 to 1.")


def _grade(visit: Visit) -> Grade:
    plans = {each.verifier.name: each.verifier for each in visit.library.awaited(*visit.ids)}
    if not (plan := plans.get(visit.form.get("verifier", ""))):
        raise InputError(_FINAL)
    feedback = visit.form.get("feedback", "").replace("\r\n", "\n")
    return human_grade(plan, _score(visit.form.get("score", "")), feedback, visit.library.reviewer)


def submit(visit: Visit) -> web.Response:
    """A review that could not be stored comes back as it was typed."""
    before = _queue(visit)
    try:
        visit.library.review(*visit.ids, _grade(visit))
        if fault := visit.library.trial(*visit.ids).read().result.error:
            raise FairtrialError(f"The review was not stored: {fault.message}")
    except FairtrialError as error:
        return review(visit, str(error), status_of(error))
    if not (queue := _queue(visit)):
        raise web.HTTPSeeOther(visit.url("review", stored=1))
    at = before.index(visit.ids) if visit.ids in before else 0
    raise _go_to(visit, queue[at % len(queue)], stored=1)
