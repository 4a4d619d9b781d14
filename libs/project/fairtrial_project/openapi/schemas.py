"""OpenAPI's schemas as plain JSON Schema, for what a client sends."""

import re
import warnings
from collections import deque

from fairtrial_formats.connectors import action_name
from fairtrial_formats.document import Json
from fairtrial_project.openapi.documents import Documents, Node
from fairtrial_project.problems import Key

_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_MAPPINGS = ("properties", "patternProperties", "dependentSchemas")
_NUMBERS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
)
_KEPT: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(_NUMBERS, (int, float)),
    **dict.fromkeys(("description", "format", "pattern"), (str,)),
    **dict.fromkeys(("enum", "required", "examples"), (list,)),
    **dict.fromkeys(("uniqueItems", "deprecated"), (bool,)),
    "dependentRequired": (dict,),
}
"""Documents in the wild give these other types, such as `required: true`, and those are dropped."""
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


class Schemas:
    """Converts the schemas of one action, and gathers what they refer to."""

    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._names: dict[tuple[str, Key], str] = {}
        self._taken: set[str] = set()
        self._waiting: deque[tuple[str, Node]] = deque()

    def definitions(self) -> dict[str, Json]:
        found = {}
        while self._waiting:
            name, node = self._waiting.popleft()
            found[name] = self.convert(node)
        return found

    def convert(self, node: Node) -> Json:
        if isinstance(node.value, bool):
            return node.value
        members = self._documents.members(node)
        schema = self._reference(node) if "$ref" in members else {}
        if schema and self._documents.is_3_0:
            return schema
        for name, member in members.items():
            if name in _ONE:
                schema[name] = self.convert(member)
            elif name in _LISTS:
                schema[name] = [*map(self.convert, self._documents.items(member))]
            elif name in _MAPPINGS:
                inner = self._documents.members(member).items()
                schema[name] = {k: self.convert(v) for k, v in inner if not self._is_read_only(v)}
            elif name in ("type", "const", "default") or type(member.value) in _KEPT.get(name, ()):
                schema[name] = member.value
        if "required" in schema:
            properties = node.get("properties")
            named = (name for name in schema["required"] if isinstance(name, str))
            schema["required"] = [n for n in named if not self._is_read_only(properties.get(n))]
        return _modern(schema, node.value or {})

    def _is_read_only(self, node: Node) -> bool:
        return any(n.get("readOnly").value is True for n in (node, self._documents.resolved(node)))

    def _reference(self, node: Node) -> dict[str, Json]:
        self._documents.resolved(node)
        target = self._documents.target(node)
        if (target.file, target.key) not in self._names:
            name = action_name(str(target.key[-1]) if target.key else target.file)
            name += f"_{len(self._names)}" if name in self._taken else ""
            self._names[target.file, target.key] = name
            self._taken.add(name)
            self._waiting.append((name, target))
        return {"$ref": f"#/$defs/{self._names[target.file, target.key]}"}


def _modern(schema: dict[str, Json], written: dict[str, Json]) -> Json:
    """What 3.0 says in its own way, and what a validator would fail on."""
    given = schema.pop("type", [])
    kinds = [kind for kind in (given if isinstance(given, list) else [given]) if kind in _TYPES]
    if written.get("nullable") is True:
        if "enum" in schema and None not in schema["enum"]:
            schema["enum"] = [*schema["enum"], None]
        if kinds and "null" not in kinds:
            kinds.append("null")
        elif any(name in schema for name in _LISTS):
            return {"anyOf": [schema, {"type": "null"}]}
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if written.get(exclusive) is True and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if "example" in written:
        schema.setdefault("examples", [written["example"]])
    if "pattern" in schema and not _compiles(schema["pattern"]):
        del schema["pattern"]
    return {"type": kinds[0] if len(kinds) == 1 else kinds} | schema if kinds else schema


def _compiles(pattern: str) -> bool:
    """A pattern is JavaScript's. One that Python cannot read is left to the service to check."""
    try:
        with warnings.catch_warnings(action="error"):
            re.compile(pattern)
    except re.error, Warning, OverflowError, RecursionError:
        return False
    return True
