"""The routes, and the headers that keep foreign content from acting in a browser."""

import gc
from collections.abc import Callable
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from fairtrial_evidence.damage import parsing
from fairtrial_formats.errors import FairtrialError
from fairtrial_formats.plan import Task
from fairtrial_formats.results import Grading, JobResult, TrialResult
from fairtrial_formats.trajectory import Trajectory
from fairtrial_web.pages import comparisons, evidence, jobs, reviews, trials
from fairtrial_web.problems import problem
from fairtrial_web.rendering import STATIC, compile_templates
from fairtrial_web.visits import Visit

JobsPage = Callable[[Visit], web.StreamResponse]
_MAX_FORM_BYTES = 2 << 20
_TRIAL = "jobs/{job}/trials/{trial}"
ROUTES: tuple[tuple[str, str, JobsPage], ...] = (
    ("GET", "", jobs.every_job),
    ("GET", "jobs/{job}", jobs.job),
    ("GET", "jobs/{job}/check", evidence.job_check),
    ("GET", _TRIAL, trials.trial),
    ("GET", _TRIAL + "/diagnosis", trials.diagnosis),
    ("GET", _TRIAL + "/evidence", evidence.records),
    ("GET", _TRIAL + "/check", evidence.trial_check),
    ("GET", _TRIAL + "/file", evidence.file),
    ("GET", _TRIAL + "/download", evidence.download),
    ("GET", _TRIAL + "/review", reviews.review),
    ("POST", _TRIAL + "/review", reviews.submit),
    ("GET", "review", reviews.first),
    ("GET", "compare", comparisons.agents),
    ("GET", "pair", comparisons.trials),
)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def answer(page: JobsPage, visit: Visit) -> web.StreamResponse:
    """It reads files, so it belongs in a thread."""
    try:
        with parsing(Path("jobs", visit.parts.get("job", ""))):
            return page(visit)
    except (FairtrialError, OSError) as error:
        return problem(visit, error)


async def _protect(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


def _static(path: Path) -> Handler:
    async def handle(_: web.Request) -> web.StreamResponse:
        return web.FileResponse(path, headers={"Cache-Control": "private, max-age=3600"})

    return handle


def new_app(admit: Middleware, base: str) -> web.Application:
    """It has no page yet. Every request passes `admit` first."""
    app = web.Application(middlewares=[admit], client_max_size=_MAX_FORM_BYTES)
    app.on_response_prepare.append(_protect)
    app.add_routes(web.get(f"{base}static/{path.name}", _static(path)) for path in STATIC.iterdir())
    return app


def warm_up() -> None:
    """So that no first visit waits for it."""
    compile_templates()
    for document in (JobResult, TrialResult, Trajectory, Task, Grading):
        document.model_rebuild()
    gc.freeze()
    # A large Job's rows hold no cycles, and collecting as they are made would double their cost.
    gc.set_threshold(200_000, 20, 100)
