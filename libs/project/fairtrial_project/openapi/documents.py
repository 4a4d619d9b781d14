"""An OpenAPI document and the files beside it that it refers to."""

import posixpath
import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote

import orjson

from fairtrial_formats.document import Json
from fairtrial_formats.errors import InputError
from fairtrial_formats.values import too_deep
from fairtrial_project.json_values import MAX_DEPTH, TOO_DEEP, bad_syntax
from fairtrial_project.problems import Key, Place, quoted
from fairtrial_project.yaml_values import parse_yaml

MAX_DOCUMENT_MB = 64
_MAX_FILES = 10_000

Read = Callable[[str], tuple[str, str]]
"""From a path relative to the document's folder to that file's text, and its name in messages."""


class Node(NamedTuple):
    """A value, and where it is written."""

    value: Json
    file: str
    key: Key = ()

    def get(self, name: str | int) -> Node:
        """Its value is None where there is no such member."""
        if isinstance(self.value, list) and isinstance(name, int):
            found = self.value[name] if name < len(self.value) else None
        else:
            found = self.value.get(name) if isinstance(self.value, dict) else None
        return Node(found, self.file, (*self.key, name))


class Documents:
    def __init__(self, name: str, read: Read) -> None:
        self._read = read
        self.files: dict[str, tuple[Json, Place]] = {}
        self.root = self._file(name)
        version = self.root.get("openapi")
        if self.root.get("swagger").value:
            raise self.refusal(self.root.get("swagger"), "Convert Swagger 2 to OpenAPI 3.0 or 3.1.")
        if not (found := re.fullmatch(r"3\.([01])(\.\d+.*)?", str(version.value))):
            raise self.refusal(version, "Expected an OpenAPI document of version 3.0 or 3.1.")
        self.is_3_0 = found[1] == "0"

    def refusal(self, node: Node, message: str) -> InputError:
        return InputError(self.files[node.file][1].say(message, node.key))

    def members(self, node: Node) -> dict[str, Node]:
        if not isinstance(node.value, dict | None):
            raise self.refusal(node, "Expected a mapping of keys to values.")
        return {name: node.get(name) for name in node.value or ()}

    def items(self, node: Node) -> list[Node]:
        if not isinstance(node.value, list | None):
            raise self.refusal(node, "Expected a list.")
        return [node.get(index) for index in range(len(node.value or ()))]

    def target(self, node: Node) -> Node:
        """What the `$ref` of `node` points at."""
        reference = node.get("$ref")
        path, _, pointer = str(reference.value).partition("#")
        if re.match(r"[A-Za-z][\w+.-]*:|/", path):
            raise self.refusal(reference, "Nothing is fetched. Save that file beside this one.")
        file = posixpath.normpath(posixpath.join(posixpath.dirname(node.file), unquote(path)))
        found = self._file(file if path else node.file)
        for part in unquote(pointer).split("/")[1:]:
            name = part.replace("~1", "/").replace("~0", "~")
            is_index = isinstance(found.value, list) and re.fullmatch(r"[0-9]{1,9}", name)
            found = found.get(int(name) if is_index else name)
        if found.value is None or pointer[:1] not in ("", "/"):
            raise self.refusal(reference, f"{quoted(reference.value)} points at nothing.")
        return found

    def resolved(self, node: Node) -> Node:
        for _ in range(MAX_DEPTH):
            if node.get("$ref").value is None:
                return node
            node = self.target(node)
        raise self.refusal(node, "This refers to itself.")

    def _file(self, name: str) -> Node:
        if name not in self.files:
            text, shown = self._read(name)
            if len(self.files) >= _MAX_FILES:
                raise InputError(f"{shown}: A document spans at most {_MAX_FILES:,} files.")
            self.files[name] = _parse(text, shown)
        return Node(self.files[name][0], name)


def _parse(text: str, file: str) -> tuple[Json, Place]:
    if not file.lower().endswith(".json"):
        return parse_yaml(text, file, round_long=True)
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InputError(Place(file, error.lineno).say(bad_syntax(error))) from None
    if too_deep(value, MAX_DEPTH):
        raise InputError(Place(file).say(TOO_DEEP))
    return value, Place(file)
