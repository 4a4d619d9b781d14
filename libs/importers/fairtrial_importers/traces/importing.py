"""Writes what traces hold into a project. Nothing that is there already is changed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from fairtrial_formats.connectors import CALLS_FILE, TOOLS_FILE, RecordedCall, Tool, Tools, call_key
from fairtrial_formats.document import Document, digest_of
from fairtrial_formats.errors import InputError
from fairtrial_formats.values import dumps
from fairtrial_importers.edits import Edits, Environment, app_name
from fairtrial_importers.traces.episodes import Trace, trace_of, without_beginnings
from fairtrial_importers.traces.reading import Broken, read_recorded
from fairtrial_importers.traces.rows import row_of, task_id
from fairtrial_importers.traces.systems import shared_calls, system_of, tools_of
from fairtrial_project.manifests import BenchmarkManifest
from fairtrial_project.problems import Problems, first_of
from fairtrial_project.project import Project
from fairtrial_project.rows import jsonl_rows

_WRITTEN = Path(__file__).with_name("written")


class Ledger(Document):
    """What earlier imports added, so that what a person has since deleted stays deleted."""

    version: Literal[1] = 1
    system_prompt: str | None = None
    """The digest of the one that became the Environment's instructions."""
    user: str | None = None
    apps: dict[str, str] = Field(default_factory=dict)
    """By system."""
    tools: tuple[str, ...] = ()
    traces: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    """Of the `traces`, whose calls were all kept, those that became Tasks."""


@dataclass(frozen=True)
class Imported:
    traces: int
    new_tasks: int
    left_out: int
    """Traces past `max_tasks`."""
    new_tools: int
    apps: list[str]
    files: list[str]
    skipped: list[str]
    losses: dict[str, int]


def import_traces(
    project: Project, name: str, source: Path, max_tasks: int, *, skip_broken: bool = False
) -> Imported:
    edits = Edits(project)
    environment = Environment(edits, name)
    traces, skipped = _read(source, skip_broken)
    ledger_file = f"benchmarks/{name}/imported.json"
    ledger = _stored(edits, ledger_file, Ledger) or Ledger()
    table = _table(edits, name)
    ids, present = _in_table(edits, table)
    done = dict.fromkeys((*ledger.tasks, *present))
    fresh = [trace for trace in traces if trace.digest not in done]
    chosen = fresh[: max(max_tasks - len(done), 0)]

    tools, apps = tools_of(traces), dict(ledger.apps)
    new_tools = {action: tool for action, tool in tools.items() if action not in ledger.tools}
    for system in sorted({system_of(tool.name) for tool in tools.values()} - {*apps}):
        apps[system] = _free_name(environment, system or name)
        environment.add_app(apps[system], {"replay": apps[system]})
    replayed = _replays(environment, apps, tools)
    seen = set(ledger.traces)
    calls = shared_calls(trace for trace in traces if trace.digest not in seen)
    _record(edits, environment, replayed, new_tools, calls)
    user = ledger.user or _add_user(edits, environment, chosen)
    prompt = ledger.system_prompt or (None if done else _add_prompt(edits, environment, traces))
    talker = user if user in environment.manifest.apps else None
    rows = [row_of(trace, task_id(trace, ids), replayed, talker, prompt) for trace in chosen]
    edits.append(table, [*map(dumps, rows)])
    ledger = Ledger(
        system_prompt=prompt,
        user=user,
        apps=apps,
        tools=(*ledger.tools, *new_tools),
        traces=tuple(dict.fromkeys((*ledger.traces, *(trace.digest for trace in traces)))),
        tasks=(*done, *(trace.digest for trace in chosen)),
    )
    environment.create()
    edits.write(ledger_file, ledger.to_json(indent=1).decode() + "\n")
    losses: Counter[str] = sum((trace.losses for trace in chosen), Counter())
    if not talker and (unsaid := sum(len(trace.follow_ups) for trace in chosen)):
        losses["users' later messages, since `on_reply` is not the import's own"] = unsaid
    left_out, files = len(fresh) - len(chosen), edits.apply()
    return Imported(
        len(traces), len(chosen), left_out, len(new_tools), [*apps.values()], files, skipped, losses
    )


def _read(source: Path, skip_broken: bool) -> tuple[list[Trace], list[str]]:
    broken, traces = Broken(), dict[str, Trace]()
    for recorded in without_beginnings(read_recorded(source, broken)):
        with broken.reading(recorded.place):
            trace = trace_of(recorded)
            traces.setdefault(trace.digest, trace)
    if broken.messages and not (skip_broken and traces):
        rest = f" Pass --skip-broken to import the other {len(traces):,}." if traces else ""
        raise InputError("\n".join([*first_of(broken.messages), f"Nothing was written.{rest}"]))
    if not traces:
        raise InputError(f"{source} holds no trace.")
    return [*traces.values()], broken.messages


def _parsed[D: Document](text: str, place: str, model: type[D]) -> D:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"])
        raise InputError(f"{place}: {where}{first['msg']}. Mend it, and import again.") from None


def _stored[D: Document](edits: Edits, file: str, model: type[D]) -> D | None:
    return _parsed(edits.read(file), file, model) if edits.exists(file) else None


def _table(edits: Edits, name: str) -> str:
    """The Benchmark's table. A new Benchmark gets a judge."""
    file = f"benchmarks/{name}/benchmark.yaml"
    if (benchmark := edits.manifest(file, BenchmarkManifest)) is None:
        judge = app_name(f"{name}-judge")
        edits.create(f"verifiers/{judge}/verifier.yaml", (_WRITTEN / "verifier.yaml").read_text())
        edits.create(file, f'environment: "{name}"\nverifiers: [{judge}]\ntasks: tasks.jsonl\n')
        return f"benchmarks/{name}/tasks.jsonl"
    table = benchmark.tasks
    if benchmark.environment != name or table.columns or not str(table.file).endswith(".jsonl"):
        raise InputError(
            f"{file} exists, and is not a plain JSONL table of Tasks in {name}. Choose another ENV."
        )
    return f"benchmarks/{name}/{table.file}"


def _in_table(edits: Edits, table: str) -> tuple[set[str], list[str]]:
    """The ids that are taken, and the traces that are there even if the ledger is gone."""
    problems = Problems()
    rows = [row for row, _ in jsonl_rows(edits.read(table), table, problems) if type(row) is dict]
    problems.check()
    sources = (row["provenance"] for row in rows if isinstance(row.get("provenance"), dict))
    ids = {str(row.get("id", number)) for number, row in enumerate(rows, 1)}
    return ids, [str(source["trace"]) for source in sources if "trace" in source]


def _free_name(environment: Environment, wish: str) -> str:
    name = app_name(wish)
    while (app := environment.manifest.apps.get(name)) and app.replay != name:
        name += "-2"
    return name


def _replays(
    environment: Environment, apps: Mapping[str, str], tools: Mapping[str, Tool]
) -> dict[str, str]:
    """By action, its App, unless the person has since removed that or made it a real one."""
    owners = {action: apps[system_of(tool.name)] for action, tool in tools.items()}
    replays = {name for name, app in environment.manifest.apps.items() if app.replay}
    return {action: app for action, app in owners.items() if app in replays}


def _record(
    edits: Edits,
    environment: Environment,
    owners: Mapping[str, str],
    tools: Mapping[str, Tool],
    calls: Mapping[object, RecordedCall],
) -> None:
    for app in dict.fromkeys(owners.values()):
        folder = f"{environment.folder}/{environment.manifest.apps[app].replay}"
        tools_file, calls_file = f"{folder}/{TOOLS_FILE}", f"{folder}/{CALLS_FILE}"
        old = (_stored(edits, tools_file, Tools) or Tools(tools=())).tools
        names = {tool.name for tool in old}
        if new := [t for a, t in tools.items() if owners.get(a) == app and t.name not in names]:
            edits.write(tools_file, Tools(tools=(*old, *new)).to_json(indent=2).decode() + "\n")
        known = {call_key(call.action, call.arguments) for call in _calls_in(edits, calls_file)}
        own = ((key, call) for key, call in calls.items() if owners.get(call.action) == app)
        edits.append(calls_file, [call.to_json() for key, call in own if key not in known])


def _calls_in(edits: Edits, file: str) -> Iterator[RecordedCall]:
    for number, line in enumerate(edits.read(file).split("\n"), 1):
        if line.strip():
            yield _parsed(line, f"{file}:{number}", RecordedCall)


def _add_user(edits: Edits, environment: Environment, traces: Sequence[Trace]) -> str | None:
    if on_reply := environment.manifest.on_reply:
        # An earlier import wrote this one, and its Benchmark has since been deleted.
        name = on_reply.removesuffix(".hear")
        app = environment.manifest.apps.get(name)
        return name if app and app.python == f"{name}.py:User" and name.startswith("user") else None
    if not any(trace.follow_ups for trace in traces):
        return None
    name = "user"
    while name in environment.manifest.apps or edits.exists(f"{environment.folder}/{name}.py"):
        name += "_2"
    edits.create(f"{environment.folder}/{name}.py", (_WRITTEN / "user.py").read_text())
    environment.add_app(name, {"python": f"{name}.py:User"})
    environment.set("on_reply", f"{name}.hear")
    return name


def _add_prompt(edits: Edits, environment: Environment, traces: Sequence[Trace]) -> str | None:
    prompt, *others = {trace.system for trace in traces}
    file = f"{environment.folder}/instructions.md"
    if environment.manifest.instructions == "instructions.md":
        return digest_of(edits.read(file).encode())
    if others or not prompt or environment.manifest.instructions or edits.exists(file):
        return None
    edits.create(file, prompt)
    environment.set("instructions", "instructions.md")
    return digest_of(prompt.encode())
