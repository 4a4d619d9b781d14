"""Sandboxes, and the Apps that run in them."""

from fairtrial_formats.connectors import ConnectorPlan
from fairtrial_formats.plan import AppPlan, SandboxPlan, WorkspacePlan
from fairtrial_project.connector_manifests import Hook, Mcp, OpenApi, host_of
from fairtrial_project.fields import (
    Distinct,
    DotlessName,
    Entry,
    Manifest,
    PlainPath,
    Variable,
)
from fairtrial_project.harbor.config import Seconds
from fairtrial_project.manifests import Code, Runtime
from fairtrial_project.requirements import requirement
from fairtrial_project.vetting.spots import Spot, written
from fairtrial_project.workspace_manifests import Workspace


class _Names(Manifest):
    name: DotlessName
    secrets: Distinct[Variable] = ()
    credentials: Distinct[Variable] = ()


class _Source(Manifest):
    python: Entry | None = None
    folder: PlainPath | None = None


class Clocks(Manifest):
    """A Harbor task's own."""

    max_seconds: Seconds | None = None
    build_seconds: Seconds | None = None


def vet_entry(spot: Spot, entry: str | None) -> None:
    """The resolver has found its file in the package."""
    if entry and spot.fits(_Source, python=entry):
        spot.require({"", ".."}.isdisjoint(entry.split("/")), "Its file is not in the package.")


def vet_sandbox(
    spot: Spot, sandbox: SandboxPlan, *, workspace: bool = False, harbor: bool = False
) -> None:
    spot.require(workspace or not sandbox.writable, "Only a workspace is writable.")
    spot.fits(Code, **written(sandbox, "network"))
    spot.fits(Runtime, **written(sandbox, "image"))
    spot.at("resources").fits(Runtime, **written(sandbox.resources))
    # Harbor's format lets a variable have any name. It is set only inside the container.
    spot.fits(Runtime, variables={} if harbor else sandbox.variables)
    spot.require(not (sandbox.image and sandbox.dockerfile), "Give an image or a Dockerfile.")
    for index, line in enumerate(sandbox.requirements):
        with (here := spot.at("requirements", index)).noting():
            here.require(requirement(line) == line, "A requirement is one line, plainly spaced.")


def vet_app(spot: Spot, app: AppPlan, *, harbor: bool = False) -> None:
    """`harbor` is for the containers that a Harbor task brings."""
    spot.fits(_Names, **written(app, "name", "secrets", "credentials"))
    spot.require({*app.secrets}.isdisjoint(app.credentials), "A secret is also a credential.")
    kinds = [kind for kind in (app.python, app.connector, app.workspace) if kind is not None]
    spot.require(len(kinds) == 1 and all(kinds), "Give one of python, connector and workspace.")
    vet_sandbox(spot.at("sandbox"), app.sandbox, workspace=bool(app.workspace), harbor=harbor)
    vet_entry(spot, app.python)
    if app.workspace:
        spot.has_only(app, "name", "workspace", "sandbox")
        _vet_workspace(spot.at("workspace"), app.workspace, app.sandbox.writable, harbor)
    if app.connector:
        _vet_connector(spot.at("connector"), app.connector, app.sandbox)


def _vet_workspace(spot: Spot, plan: WorkspacePlan, writable: bool, harbor: bool) -> None:
    shared = ("start", "keep", "exclude", "max_output")
    if harbor:
        spot.fits(Workspace, writable=writable, **written(plan, *shared))
        spot.fits(Clocks, **written(plan, *Clocks.model_fields))
        spot.require(plan.harbor and plan.per_task, "A Task's own App is a Harbor container.")
    else:
        own = (*shared, "max_seconds", "folder", "user")
        spot.fits(Workspace, writable=writable, **written(plan, *own))
        spot.has_only(plan, *own, "files", "per_task")


def _vet_connector(spot: Spot, plan: ConnectorPlan, sandbox: SandboxPlan) -> None:
    spot.fits(_Source, folder=plan.folder)
    if plan.kind == "replay":
        spot.has_only(plan, "kind", "folder")
        spot.require(plan.folder, "A replay has a folder.")
        return
    for name, hook in (("reset", plan.reset), ("snapshot", plan.snapshot)):
        if isinstance(hook, str):
            vet_entry(spot.at(name), hook or " ")
        elif hook:
            spot.at(name).fits(Hook, **written(hook))
    fields = written(plan, "headers", "query", "max_seconds")
    if plan.kind == "mcp":
        fields |= written(plan, "command", "variables", "url", "start_seconds")
        fits = spot.fits(Mcp, **fields)
    else:
        spot.require(plan.url and not plan.command, "An OpenAPI App has a URL, and no command.")
        fits = spot.fits(OpenApi, spec="", base_url=plan.url, **fields)
    if fits and plan.url and sandbox.network != "public":
        reached = sandbox.network != "none" and host_of(plan.url) in sandbox.network
        spot.at("url").require(reached, "Its host is not in the sandbox's network.")
