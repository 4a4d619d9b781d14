"""The systems that traces used: each one's tools, and what they answered."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from fairtrial_formats.connectors import RecordedCall, Tool, action_name, call_key
from fairtrial_formats.document import Json
from fairtrial_formats.errors import InputError
from fairtrial_importers.traces.episodes import Trace
from fairtrial_project.problems import quoted
from fairtrial_protocols import form
from fairtrial_runner.connectors.timeline import Timeline

_PREFIXED = re.compile(r"(?:mcp__)?(.+?)(?:__|[./:])(.+)")
_READING = re.compile(
    r"(?i:get|list|search|find|read|look_?up|fetch|query|show|describe|view|retrieve|count|"
    r"calculate|think)(?![a-z])"
)
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}


def system_of(tool: str) -> str:
    """`github` for `mcp__github__get_issue` or `github.get_issue`; empty for a plain name."""
    found = _PREFIXED.fullmatch(tool)
    return found[1] if found else ""


def only_reads(tool: str) -> bool:
    found = _PREFIXED.fullmatch(tool)
    return bool(_READING.match(found[2] if found else tool))


def tools_of(traces: Sequence[Trace]) -> dict[str, Tool]:
    """By action. A tool that no trace defines is described from the ways in which it was called."""
    defined: dict[str, form.Tool] = {}
    uses: dict[str, list[Json]] = defaultdict(list)
    for trace in traces:
        defined |= {tool.name: tool for tool in trace.recorded.tools}
        for call in trace.calls:
            uses[call.tool].append(call.arguments)
    tools: dict[str, Tool] = {}
    for name in sorted({*defined, *uses}):
        if twin := tools.get(action_name(name)):
            raise InputError(
                f"The tools {quoted(twin.name)} and {quoted(name)} would be one action. Rename one."
            )
        known = defined.get(name)
        tools[action_name(name)] = Tool(
            name=name,
            description=(known and known.description) or "",
            parameters=(known and known.schema) or _schema(uses.get(name) or [{}]),
            read_only=only_reads(name),
        )
    return tools


def _schema(values: Sequence[Json]) -> Json:
    if values and all(isinstance(value, dict) for value in values):
        members: dict[str, list[Json]] = defaultdict(list)
        for value in values:
            for key, item in value.items():
                members[key].append(item)
        return {
            "type": "object",
            "properties": {key: _schema(items) for key, items in members.items()},
            "required": [key for key, items in members.items() if len(items) == len(values)],
        }
    if values and all(isinstance(value, list) for value in values):
        return {"type": "array", "items": _schema([item for value in values for item in value])}
    kinds = {_TYPES.get(type(value), "") for value in values} - {"null"}
    kinds -= {"integer"} if "number" in kinds else set()
    return {"type": kinds.pop()} if len(kinds) == 1 and all(kinds) else {}


def shared_calls(traces: Iterable[Trace]) -> dict[object, RecordedCall]:
    """What any Task may be told: for each call, the result that the fewest writes came before.

    A result would leave its trace's `permissions` behind, so a trace that forbids anything shares
    nothing. Nor is a read shared that shows what its own trace's agent did.
    """
    best: dict[object, tuple[int, RecordedCall]] = {}
    for trace in traces:
        permissions = trace.recorded.permissions
        # As in an export, anything but a plain yes to training is a no.
        if not all(permissions.values()) or permissions.get("training", True) is not True:
            continue
        answered = [call for call in trace.calls if call.result is not None]
        calls = [call.recorded() for call in answered]
        reads = {call.action for call in answered if only_reads(call.tool)}
        timeline, writes = Timeline(calls, reads), 0
        for place, call in enumerate(calls):
            key = call_key(call.action, call.arguments)
            if (key not in best or writes < best[key][0]) and not timeline.is_ahead(place):
                best[key] = writes, call
            writes += call.action not in reads
    return {key: call for key, (_, call) in best.items()}
