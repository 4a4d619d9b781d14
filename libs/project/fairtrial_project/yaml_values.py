"""YAML 1.2 as JSON values, with the line of each.

Values are built from the parser's events, so no tag constructs an object, and the cost of an
alias is known before anything expands it.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from fairtrial_formats.document import Json
from fairtrial_project.json_values import MAX_DEPTH, TOO_DEEP, TOO_LONG, check_value
from fairtrial_project.problems import Key, Place, Problem, Problems, quoted

_ALIAS_ALLOWANCE = 1 << 20
_ALIAS_GROWTH = 20
_NO_BREAK_SPACE = re.compile(r"^[ -]*+([\w.-]++:)?\xa0", re.M)
"""Where a plain space would indent a line, or follow a key."""
_CORE = "tag:yaml.org,2002:"

# The core schema: YAML 1.2.2, section 10.3.2. It has no dates, and `no` and `on` are text.
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<float>[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?)"
    r"|(?P<special>[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))"
)


def parse_yaml(text: str, file: str, *, round_long: bool = False) -> tuple[Json, Place]:
    """With `round_long`, an integer past 64 bits becomes a float, and is not refused."""
    builder = _Builder(text, file, round_long)
    value = None
    try:
        value = builder.document()
    except Problem as problem:
        builder.problems.add(Place(file, builder.line), str(problem))
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        # The scanner lets the last three out, for an escape past Unicode or an unknown version.
        builder.problems.add(*_syntax_problem(error, text, Place(file, builder.line)))
    builder.problems.check()
    return value, Place(file, lines=builder.lines)


def _syntax_problem(error: Exception, text: str, place: Place) -> tuple[Place, str]:
    if mark := getattr(error, "problem_mark", None):
        place = place._replace(line=mark.line + 1)
    elif position := getattr(error, "position", None):
        place = place._replace(line=text.count("\n", 0, position) + 1)
    cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
    if start := getattr(error, "context_mark", None):
        cause += f", {getattr(error, 'context', '')} on line {start.line + 1}"
    advice = "Check indentation and quotes."
    if pasted := _NO_BREAK_SPACE.search(text):
        line = text.count("\n", 0, pasted.start()) + 1
        advice = f"Line {line} has a no-break space, which YAML takes for text. Type a plain one."
    return place, f"This is not YAML: {cause}. {advice}"


class _Anchor(NamedTuple):
    value: Json
    size: int
    height: int


class _Builder:
    def __init__(self, text: str, file: str, round_long: bool) -> None:
        self._round_long = round_long
        self.problems = Problems()
        self.lines: dict[Key, int] = {}
        self.line = 1
        self._file = file
        self._events: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
        self._anchors: dict[str, _Anchor] = {}
        self._size = 0
        self._max_size = _ALIAS_ALLOWANCE + _ALIAS_GROWTH * len(text)
        self._deepest = 0

    def document(self) -> Json:
        self._next()
        if isinstance(self._next(), events.StreamEndEvent):
            return None
        value = self._value(self._next(), ())
        self._next()
        if not isinstance(self._next(), events.StreamEndEvent):
            raise Problem("A second document starts here. Keep one to a file.")
        return value

    def _next(self) -> Any:
        event = next(self._events)
        self.line = event.start_mark.line + 1
        return event

    def _note(self, message: str) -> None:
        self.problems.add(Place(self._file, self.line), message)

    def _grow(self, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise Problem(TOO_DEEP)
        if self._size > self._max_size:
            raise Problem(f"Aliases make this file more than {_ALIAS_GROWTH} times as large.")

    def _value(self, event: Any, key: Key) -> Json:
        if isinstance(event, events.AliasEvent):
            if not (anchor := self._anchors.get(event.anchor)):
                raise Problem(f"No complete value above has the anchor {quoted(event.anchor)}.")
            self._grow(anchor.size, len(key) + anchor.height)
            return anchor.value
        if event.tag not in (None, "!", f"{_CORE}str", f"{_CORE}map", f"{_CORE}seq"):
            self._note(f"The tag {quoted(event.tag)} is not supported. Write plain data.")
        size, deepest, self._deepest = self._size, self._deepest, 0
        self._grow(1, len(key))
        if isinstance(event, events.ScalarEvent):
            value = self._scalar(event, as_text=bool(event.style or event.tag))
        elif isinstance(event, events.SequenceStartEvent):
            value = self._sequence(key)
        else:
            value = self._mapping(key)
        if event.anchor:
            height = self._deepest - len(key)
            self._anchors[event.anchor] = _Anchor(value, self._size - size, height)
        self._deepest = max(deepest, self._deepest)
        return value

    def _scalar(self, event: Any, *, as_text: bool) -> Json:
        self._size += len(event.value)
        try:
            value = _joined(event.value) if as_text else _plain(event.value)
            if self._round_long and isinstance(value, int) and abs(value) >= 2**63:
                value = float(value)
            check_value(value)
        except Problem as problem:
            self._note(str(problem))
            return ""
        return value

    def _sequence(self, key: Key) -> list[Json]:
        items: list[Json] = []
        while not isinstance(event := self._next(), events.SequenceEndEvent):
            self.lines[*key, len(items)] = self.line
            items.append(self._value(event, (*key, len(items))))
        return items

    def _mapping(self, key: Key) -> dict[str, Json]:
        own: dict[str, Json] = {}
        while not isinstance(event := self._next(), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                raise Problem("A key must be text. Put quotes around a value that starts with {.")
            name = self._scalar(event, as_text=True)
            if name in own:
                first = self.lines[*key, name]
                self._note(f"The key {quoted(name)} is already on line {first}. Keep one.")
            self.lines[*key, name] = self.line
            own[name] = self._value(self._next(), (*key, name))
        return _merged(own) if "<<" in own else own


def _merged(own: dict[str, Json]) -> dict[str, Json]:
    bases = own.pop("<<")
    merged: dict[str, Json] = {}
    for base in reversed(bases) if isinstance(bases, list) else [bases]:
        if not isinstance(base, dict):
            raise Problem("`<<` merges mappings, as in `<<: *name`.")
        merged |= base
    return merged | own


def _joined(text: str) -> str:
    """The parser leaves the two escapes of a surrogate pair apart, where JSON joins them."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _plain(text: str) -> Json:
    if text in _WORDS:
        return _WORDS[text]
    if not (number := _NUMBER.fullmatch(text)):
        return text
    if number["special"]:
        return float(text.replace(".", ""))
    if number["float"]:
        return float(text)
    if len(text) > 100:
        raise Problem(TOO_LONG)
    return int(text, 10 if number["decimal"] else 0)
