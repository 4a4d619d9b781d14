"""Reads files of traces, whose format is told from what they hold."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from json import JSONDecodeError
from pathlib import Path

from pydantic import ValidationError

from fairtrial_evidence.grouping import Conversations
from fairtrial_formats.document import Json
from fairtrial_formats.errors import InputError
from fairtrial_formats.records import Call
from fairtrial_importers.traces.atif import read_atif
from fairtrial_importers.traces.conversations import read_conversation
from fairtrial_importers.traces.recorded import Recorded
from fairtrial_importers.traces.spans import Spans, holds_spans
from fairtrial_project.json_values import bad_syntax, check_value, parse_json, scan_json
from fairtrial_project.problems import Key, Place, Problem, Problems
from fairtrial_project.repository import read_text
from fairtrial_project.rows import Rows, json_rows
from fairtrial_protocols.shape import Malformed, checking_shape

MAX_FILE_MB = 1024
_SUFFIXES = (".json", ".jsonl", ".ndjson")
_SPACE = re.compile(r"\s*")


class Broken(Problems):
    """What could not be read. There may be any amount of it, since it can be skipped."""

    def __init__(self) -> None:
        super().__init__()
        self.messages: list[str] = []

    def add(self, place: Place, message: str, key: Key = ()) -> None:
        self.messages.append(place.say(message, key))

    @contextmanager
    def reading(self, place: Place) -> Iterator[None]:
        try:
            with checking_shape():
                yield
        except Problem as problem:
            self.add(place, str(problem))
        except Malformed as error:
            self.add(place, f"This trace cannot be read: {error}.")


def read_recorded(source: Path, broken: Broken) -> Iterator[Recorded]:
    """`source` is a file, or a folder of them."""
    inside = (path for path in source.rglob("*") if path.suffix.lower() in _SUFFIXES)
    spans, traced, places = Spans(), Conversations(), dict[str, Place]()
    for path in sorted(filter(Path.is_file, inside)) if source.is_dir() else [source]:
        calls: dict[int, Call] = {}
        for record, place in _records(read_text(path, str(path), MAX_FILE_MB), path, broken):
            with broken.reading(place):
                if not isinstance(record, dict | list):
                    raise Problem("This is no trace: expected an object, or a list of messages.")
                if isinstance(record, list):
                    yield read_conversation(record, place)
                elif holds_spans(record):
                    spans.add(record, place)
                elif str(record.get("schema_version")).startswith("ATIF"):
                    yield read_atif(record, place)
                elif record.get("kind") == "call":
                    call = _call(record)
                    calls[call.index], places[call.request_id] = call, place
                    traced.add(calls, call)  # type: ignore[arg-type]
                elif record.get("kind") != "events" and not {"kind", "seq"} <= record.keys():
                    yield read_conversation(record, place)
    for conversation in traced.take_all():
        with broken.reading(place := places[conversation["id"]]):
            yield replace(read_conversation(conversation, place), format="gateway")
    from_spans = [*spans.conversations()]
    if spans.wordless and not from_spans:
        message = "These spans hold no messages. Export them with the capture of content turned on."
        raise InputError(spans.wordless.say(message))
    yield from from_spans


def _call(record: dict[str, Json]) -> Call:
    try:
        call = Call.model_validate({k: v for k, v in record.items() if k in Call.model_fields})
    except ValidationError as error:
        raise Problem(f"This call's `{error.errors()[0]['loc'][0]}` is not valid.") from None
    if call.request.extends is not None and call.request.extends >= call.index:
        raise Problem("This call extends one that does not come before it.")
    return call


def _records(text: str, path: Path, broken: Broken) -> Rows:
    file = str(path)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    whole = sum(line[0] + line.rstrip()[-1] in ("{}", "[]") for _, line in lines)
    is_list = text.lstrip().startswith("[")
    if len(lines) > 1 and 2 * whole >= len(lines) and lines[0][1].strip() != "[":
        for number, line in lines:
            with broken.reading(Place(file, number)):
                yield parse_json(line), Place(file, number)
    elif is_list:
        rows = [*json_rows(text, file, broken)]
        if rows and isinstance(rows[0][0], dict) and "role" in rows[0][0]:
            rows = [([row for row, _ in rows], Place(file))]
        yield from rows
    else:
        yield from _one_after_another(text, file, broken)


def _one_after_another(text: str, file: str, broken: Broken) -> Rows:
    place, counted, end = Place(file), 0, 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        place, counted = Place(file, place.line + text.count("\n", counted, start)), start
        try:
            value, end = scan_json(text, start)
            check_value(value)
        except JSONDecodeError as error:
            return broken.add(Place(file, error.lineno), bad_syntax(error))
        except Problem as problem:
            return broken.add(place, str(problem))
        yield value, place
    return None
