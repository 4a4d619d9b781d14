"""Checks a value against a manifest's model, and says in plain words what does not fit."""

import re
from typing import TYPE_CHECKING, get_args

from pydantic import ValidationError

from fairtrial_formats.document import Document, Json
from fairtrial_project.problems import Key, Place, Problems, advice, nearest, quoted

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


_WANTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "decimal_type": "a number",
    "decimal_parsing": "a number",
    "bool_type": "true or false",
    "tuple_type": "a list",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
}


def validate[M: Document](
    model: type[M], value: Json, place: Place, problems: Problems, under: Key = ()
) -> M | None:
    try:
        return model.model_validate(value)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    excused = _excused(model, errors)
    for error in sorted(errors, key=lambda error: place.line_of(error["loc"])):
        # A list whose only item is wrong is reported as empty too.
        if error["loc"] not in excused and not (error["type"] == "too_short" and error["input"]):
            key = tuple(part for part in error["loc"] if part != "[key]")
            problems.add(place, _explain(model, error), (*under, *key))
    return None


def checked[M: Document](model: type[M], value: Json, place: Place) -> M:
    problems = Problems()
    manifest = validate(model, value, place, problems)
    problems.check()
    assert manifest is not None
    return manifest


def _excused(model: type[Document], errors: list[ErrorDetails]) -> set[Key]:
    """The keys that are missing only because they are misspelt."""
    missing = {error["loc"] for error in errors if error["type"] == "missing"}
    excused: set[Key] = set()
    for error in errors[:100]:
        if error["type"] == "extra_forbidden":
            *parent, name = error["loc"]
            owner = _model_at(model, error["loc"][:-1])
            if close := nearest(str(name), owner.model_fields):
                excused.add((*parent, close))
    return excused & missing


def _explain(model: type[Document], error: ErrorDetails) -> str:
    kind, given = error["type"], error["input"]
    if kind == "extra_forbidden":
        owner, name = _model_at(model, error["loc"][:-1]), str(error["loc"][-1])
        return f"Unknown key. {advice(name, owner.model_fields)}"
    if kind == "missing":
        return "This key is required."
    if kind == "value_error":
        return str(error["ctx"]["error"])
    if kind == "literal_error":
        choices = re.findall(r"'(.*?)'", error["ctx"]["expected"])
        return f"{_describe(given)} is not known. {advice(str(given), choices)}"
    if kind == "dict_type" and error["loc"][:-1] == ("state",):
        shape = "`state` is by App, as in {APP: {FIELD: VALUE}}."
        return f"Expected {_WANTED[kind]}, not {_describe(given)}. {shape}"
    if kind in _WANTED:
        quote = kind == "string_type" and isinstance(given, int | float)
        return f"Expected {_WANTED[kind]}, not {_describe(given)}.{' Put it in quotes.' * quote}"
    if kind in ("too_short", "string_too_short"):
        return "This cannot be empty."
    return f"{error['msg'].replace('Input should', 'It must')}, not {_describe(given)}."


def _describe(value: Json) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    if isinstance(value, bool):
        return str(value).lower()
    return "an empty value" if value is None else quoted(value)


def _model_at(model: type[Document], key: Key) -> type[Document]:
    for part in key:
        if field := model.model_fields.get(str(part)):
            model = _model_in(field.annotation) or model
    return model


def _model_in(annotation: object) -> type[Document] | None:
    if arguments := get_args(annotation):
        return next(filter(None, map(_model_in, arguments)), None)
    return annotation if isinstance(annotation, type) and issubclass(annotation, Document) else None
