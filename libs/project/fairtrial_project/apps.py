"""Resolves one App of an Environment."""

from typing import Any

from fairtrial_formats.connectors import (
    CALLS_FILE,
    OPERATIONS_FILE,
    PLACEHOLDER,
    TOOLS_FILE,
    ConnectorPlan,
    HookCall,
    ToolFilter,
)
from fairtrial_formats.package import MAIN, File, Files
from fairtrial_formats.plan import AppPlan, SandboxPlan
from fairtrial_formats.values import dumps
from fairtrial_project.connector_manifests import Connector, Hook, Mcp, OpenApi, host_of
from fairtrial_project.manifests import App, EnvironmentManifest
from fairtrial_project.packages import Hidden, Packages
from fairtrial_project.problems import Key, Problem, quoted
from fairtrial_project.project import Opened
from fairtrial_project.sandboxes import check_entry


def plan_app(
    opened: Opened[EnvironmentManifest],
    name: str,
    sandbox: SandboxPlan,
    hidden: Hidden,
    packages: Packages,
) -> AppPlan:
    """Problems are noted on `opened`, and the result means nothing until they are checked."""
    app, files = opened.manifest.apps[name], packages.by_digest[sandbox.package]
    connector, changes = None, dict[str, Any](setup=app.setup)
    if app.replay:
        connector = ConnectorPlan(kind="replay", folder=app.replay)
        with opened.at("apps", name, "replay"):
            _require(files, *(f"{app.replay}/{file}" for file in (TOOLS_FILE, CALLS_FILE)))
    elif app.mcp:
        connector = _mcp(opened, app, app.mcp, ("apps", name, "mcp"), files)
    elif app.openapi:
        key = ("apps", name, "openapi")
        shared = _shared(opened, app, app.openapi, key, files)
        with opened.at(*key, "spec"):
            url, operations = _operations(opened, app.openapi, hidden)
            connector = ConnectorPlan(kind="openapi", url=url, **shared)
            changes["package"] = packages.add({**files, OPERATIONS_FILE: File(operations)})
    if connector and connector.url and sandbox.network != "public":
        declared = () if sandbox.network == "none" else sandbox.network
        changes["network"] = tuple(dict.fromkeys((*declared, host_of(connector.url))))
    return AppPlan(
        name=name,
        python=app.python,
        connector=connector,
        sandbox=sandbox.model_copy(update=changes),
        secrets=app.secrets,
        credentials=app.credentials,
    )


def _require(files: Files, *paths: str) -> None:
    for path in paths:
        if not any(f"{name}/".startswith(f"{MAIN}/{path}/") for name in files):
            raise Problem(f"{quoted(path)} is not in this manifest's folder.")


def _mcp(opened: Opened[Any], app: App, mcp: Mcp, key: Key, files: Files) -> ConnectorPlan:
    with opened.at(*key, "files"):
        _require(files, *filter(None, [mcp.files]))
        if f"{MAIN}/{mcp.files}" in files:
            raise Problem("Name the folder that holds this file.")
    return ConnectorPlan(
        kind="mcp",
        command=mcp.command,
        variables=mcp.variables,
        folder=mcp.files,
        url=mcp.url,
        start_seconds=mcp.start_seconds,
        **_shared(opened, app, mcp, key, files),
    )


def _shared(
    opened: Opened[Any], app: App, written: Connector, key: Key, files: Files
) -> dict[str, Any]:
    for field in ("headers", "query", "variables", "command"):
        texts = getattr(written, field, None) or {}
        for name, text in texts.items() if isinstance(texts, dict) else enumerate(texts):
            for secret in set(PLACEHOLDER.findall(text)) - {*app.secrets, *app.credentials}:
                message = f"List {quoted(secret)} under this App's `secrets` or `credentials`."
                opened.refuse(message, *key, field, name)
    for field, hook in (("reset", written.reset), ("snapshot", written.snapshot)):
        with opened.at(*key, field):
            check_entry(hook.python if hook else None, files)
    return {
        "headers": written.headers,
        "query": written.query,
        "tools": ToolFilter(**dict(written.tools)),
        "reset": _hook(written.reset),
        "snapshot": _hook(written.snapshot),
        "max_seconds": written.max_seconds,
    }


def _hook(hook: Hook | None) -> str | HookCall | None:
    if hook and hook.action is not None:
        return HookCall(action=hook.action, arguments=hook.arguments)
    return hook.python if hook else None


def _operations(opened: Opened[Any], written: OpenApi, hidden: Hidden) -> tuple[str | None, bytes]:
    from fairtrial_project.openapi.documents import MAX_DOCUMENT_MB, Documents
    from fairtrial_project.openapi.operations import operations_of, server_of

    repository = opened.repository
    spec = repository.named_file(opened.folder, written.spec)

    def read(name: str) -> tuple[str, str]:
        path = repository.named_file(spec.parent, name)
        hidden.check(repository, path)
        return repository.read(path, MAX_DOCUMENT_MB), repository.show(path)

    documents = Documents(spec.name, read)
    operations = operations_of(documents, written.headers, written.query)
    return written.base_url or server_of(documents), dumps(operations)
