"""Brings a new workspace to where its Task begins."""

import asyncio
import shlex
from collections.abc import Mapping
from typing import Any

from fairtrial_formats.plan import Healthcheck
from fairtrial_formats.workspaces import LOG_FOLDERS
from fairtrial_runner.workspace.client import Ran, Refused, Workspace

_START_SECONDS = 600
_HEAD_START_SECONDS = 1
"""For an entrypoint, which has no way to say that it is ready."""


def _require_success(what: str, ran: Ran) -> None:
    if ran.status or ran.ending:
        ending = ran.ending or f"exited with status {ran.status}"
        raise Refused(f"{what} {ending}\n{ran.stdout[-2000:]}".strip())


async def furnish(workspace: Workspace, files: Mapping[str, str]) -> None:
    """Raises `Refused` or `Lost`."""
    plan, image = workspace.plan, workspace.facts.image or {}
    if plan.harbor:
        await _boot(workspace, image["entrypoint"])
    for digest in plan.files:
        await workspace.unpack_package(digest)
    for path, text in files.items():
        await workspace.write(path, text)
    for command in plan.start:
        _require_success(f"`{command}`", await workspace.run(command, _START_SECONDS))
    if plan.harbor:
        for check in filter(None, (_of_the_image(image), plan.healthcheck)):
            await _until_healthy(workspace, check)


async def _boot(workspace: Workspace, entrypoint: list[str] | None) -> None:
    """As Harbor starts a container: its entrypoint runs, and its command is replaced."""
    made = await workspace.run(f"mkdir -p -m 777 {' '.join(LOG_FOLDERS)}", 60, user="0")
    _require_success("making /logs", made)
    if entrypoint:
        command = [*entrypoint, "sh", "-c", "sleep infinity"]
        ran = await workspace.run(command, _HEAD_START_SECONDS, user=None, service=True)
        _require_success("the image's entrypoint", ran)


def _of_the_image(image: Mapping[str, Any]) -> Healthcheck | None:
    written = image["healthcheck"] or {}
    kind, *words = written.get("Test") or ["NONE"]
    if kind == "NONE":
        return None
    return Healthcheck(
        command=shlex.join(words) if kind == "CMD" else words[0],
        interval_sec=(written.get("Interval") or 30e9) / 1e9,
        timeout_sec=(written.get("Timeout") or 30e9) / 1e9,
        start_period_sec=(written.get("StartPeriod") or 0) / 1e9,
        retries=written.get("Retries") or 3,
    )


async def _until_healthy(workspace: Workspace, check: Healthcheck) -> None:
    now = asyncio.get_running_loop().time
    grace, failures = now() + check.start_period_sec, 0
    while (ran := await workspace.run(check.command, check.timeout_sec, user=None)).status != 0:
        starting = now() < grace
        failures += not starting
        if failures >= check.retries:
            _require_success(f"the healthcheck `{check.command}`", ran)
        await asyncio.sleep(check.start_interval_sec if starting else check.interval_sec)
