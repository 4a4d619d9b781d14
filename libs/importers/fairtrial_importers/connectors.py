"""Adds an MCP server or an OpenAPI service to an Environment."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from fairtrial_formats.connectors import PLACEHOLDER
from fairtrial_formats.errors import InputError
from fairtrial_importers.edits import Edits, Environment, app_name
from fairtrial_project.connector_manifests import host_of
from fairtrial_project.manifests import App
from fairtrial_project.openapi.documents import MAX_DOCUMENT_MB, Documents
from fairtrial_project.openapi.operations import operations_of, server_of
from fairtrial_project.problems import quoted
from fairtrial_project.project import Project
from fairtrial_project.repository import read_text

# Only an npm package's own manifest tells what its program is called.
_LINK_ITS_PROGRAM = (
    'cd "$(npm root -g)"/{package} && ln -sf "$PWD/$(node -p '
    "'b=require(`./package.json`).bin; b.trim ? b : Object.values(b)[0]')\" "
    "/usr/local/bin/{program}"
)
_SCRIPTS = (".py", ".js", ".mjs", ".cjs")
_FETCHERS = ("uvx", "npx")
_INTERPRETERS = re.compile(r"python[\d.]*|node|deno|bun|uvx?|npx|run|sh|bash|-.*")


@dataclass(frozen=True)
class Wishes:
    name: str | None = None
    headers: Sequence[str] = ()
    secrets: Sequence[str] = ()
    requirements: Sequence[str] = ()
    base_url: str | None = None


@dataclass(frozen=True)
class Added:
    app: str
    files: list[str]
    secrets: Sequence[str]
    notes: list[str]


def add_mcp(project: Project, environment: str, source: str, wishes: Wishes) -> Added:
    """`source` is a URL, or a command line."""
    edits = Edits(project)
    target = Environment(edits, environment)
    if re.match(r"\w+://", source):
        labels = re.split(r"[./:]", source.partition("://")[2])
        name = next((s for s in labels if s.isalpha() and s not in ("www", "api", "mcp")), "server")
        return _add(edits, target, name, "mcp", {"mcp": {"url": source}}, wishes, [])
    try:
        words = shlex.split(source)
    except ValueError as error:
        raise InputError(f"--mcp is not a command line: {error}.") from None
    if not words or "=" in words[0]:
        raise InputError("--mcp takes a URL or a command. Name its variables with --secret.")
    if re.match(r"(localhost|[\d.]+):\d|[\w.-]+\.[a-z]+(:\d+)?/(mcp|sse)/?$", words[0]):
        raise InputError("A URL starts with http:// or https://.")
    if words[0] in ("docker", "podman"):
        raise InputError(
            f"A sandbox cannot run {words[0]}. Give the server's own command, and its image as the "
            "Environment's `runtime.image`; or serve it over HTTP, and give its URL."
        )
    main = next((word for word in words if not _INTERPRETERS.fullmatch(word)), words[0])
    places = (Path(main), project.root / target.folder / main)
    if main.endswith(_SCRIPTS) and words[0] not in _FETCHERS and not any(map(Path.is_file, places)):
        raise InputError(f"There is no file {quoted(main)}, here or in {target.folder}.")
    app, notes = _installed(words), []
    command = app["mcp"]["command"]
    for index, word in enumerate(command):
        if (path := Path(word)).suffix in _SCRIPTS and path.is_file():
            folder = (project.root / target.folder).resolve()
            if path.resolve().is_relative_to(folder):
                command[index] = path.resolve().relative_to(folder).as_posix()
                continue
            command[index] = path.name
            _copy(edits, f"{target.folder}/{path.name}", read_text(path, word, MAX_DOCUMENT_MB))
            notes.append(f"{word} was copied alone. Put any file that it needs beside the copy.")
    name = re.sub(
        r"^(mcp[-_])?(server[-_])?|([-_]mcp)?([-_]server)?([.@=\[].*)?$", "", Path(main).name
    )
    return _add(edits, target, name or "server", "mcp", app, wishes, notes)


def _installed(words: list[str]) -> dict[str, Any]:
    """A sandbox has no network, so what `uvx` or `npx` would fetch is installed beforehand."""
    runner, *rest = (word for n, word in enumerate(words) if n != 1 or word not in ("-y", "--yes"))
    if runner not in _FETCHERS:
        return {"mcp": {"command": words}}
    if runner == "uvx" and rest[:1] == ["--from"] and len(rest) > 2:
        return {"mcp": {"command": rest[2:]}, "requirements": [rest[1]]}
    if not rest or rest[0].startswith("-"):
        raise InputError(f"Expected `{runner} PACKAGE ARGUMENTS`, with no option before PACKAGE.")
    package, *arguments = rest
    if runner == "uvx":
        program = re.split(r"[@=<>~\[]", package)[0]
        requirement = package.removesuffix("@latest").replace("@", "==")
        return {"mcp": {"command": [program, *arguments]}, "requirements": [requirement]}
    bare = re.sub(r"(?<=.)@.*", "", package)
    program = f"run-{app_name(bare.rpartition('/')[2])}"
    link = _LINK_ITS_PROGRAM.format(package=shlex.quote(bare), program=program)
    return {
        "mcp": {"command": [program, *arguments]},
        "setup": [f"npm install -g {shlex.quote(package)}", link],
    }


def add_openapi(project: Project, environment: str, source: str, wishes: Wishes) -> Added:
    edits, spec = Edits(project), Path(source)
    target = Environment(edits, environment)
    if "://" in source:
        raise InputError("Save the document to a file and give that, so that it cannot change.")
    is_unnamed = spec.stem.lower() in ("openapi", "swagger", "api-docs", "spec", "schema")
    name = wishes.name or app_name("api" if is_unnamed else spec.stem)

    def read(file: str) -> tuple[str, str]:
        if ".." in PurePosixPath(file).parts:
            raise InputError(f"{spec} refers to {quoted(file)}, outside its folder. Bundle it.")
        path = spec.parent / file
        text = read_text(path, str(path), MAX_DOCUMENT_MB)
        _copy(edits, f"{target.folder}/{name}/{file}", text)
        return text, str(path)

    documents = Documents(spec.name, read)
    notes = [f"Its document has {len(operations_of(documents)):,} operations."]
    openapi = {"spec": f"{name}/{spec.name}"}
    if url := wishes.base_url or server_of(documents):
        try:
            host_of(url)
        except ValueError as error:
            raise InputError(f"--base-url: {error}") from None
        openapi["base_url"] = url
        notes.append(f"Agents will call {url} for real.")
    else:
        notes.append("It names no server, so put a `base_url` beside `spec` in environment.yaml.")
    # Either mistake gives a 4xx for every call, which reads as the Agent's own.
    prefix = str(documents.root.get("servers").get(0).get("url").value or "")
    prefix = re.sub(r"^\w+://[^/]*", "", prefix).rstrip("/")
    if url and prefix.startswith("/") and "{" not in prefix and not urlsplit(url).path.strip("/"):
        notes.append(f"The document's paths lie under {prefix}, which that URL lacks.")
    if documents.root.get("components").get("securitySchemes").value and not wishes.headers:
        notes.append("The document asks for a sign-in, so the App may need `headers` or `query`.")
    return _add(edits, target, name, "openapi", {"openapi": openapi}, wishes, notes)


def _copy(edits: Edits, name: str, text: str) -> None:
    if edits.exists(name) and edits.read(name) != text:
        raise InputError(f"{name} exists and differs, so nothing was written. Replace it yourself.")
    edits.write(name, text)


def _add(
    edits: Edits,
    target: Environment,
    name: str,
    kind: str,
    app: dict[str, Any],
    wishes: Wishes,
    notes: list[str],
) -> Added:
    name = wishes.name or app_name(name)
    if not all(":" in header for header in wishes.headers):
        raise InputError("--header takes NAME: VALUE, as in 'Authorization: Bearer ${TOKEN}'.")
    pairs = (header.split(":", 1) for header in wishes.headers)
    if headers := {key.strip(): value.strip() for key, value in pairs}:
        app[kind]["headers"] = headers
    texts = (*headers.values(), *app[kind].get("command", ()))
    named = (secret for value in texts for secret in PLACEHOLDER.findall(value))
    if secrets := [*dict.fromkeys((*wishes.secrets, *named))]:
        app["secrets"] = secrets
    if requirements := [*app.get("requirements", ()), *wishes.requirements]:
        app["requirements"] = requirements
    before: App | None = target.manifest.apps.get(name)
    target.add_app(name, app)
    if before is None:
        return Added(name, edits.apply(), secrets, notes)
    if before != target.manifest.apps[name]:
        raise InputError(f"{target.name} has an App {name} already. Edit it, or choose a --name.")
    return Added(name, [], secrets, notes)
