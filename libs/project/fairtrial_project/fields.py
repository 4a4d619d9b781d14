"""The kinds of value that manifests hold."""

import re
from decimal import Decimal
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainValidator, Strict

from fairtrial_formats.document import Document, Json
from fairtrial_formats.plan import Network
from fairtrial_project.problems import quoted

NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
NAME_RULE = "a name: up to 100 letters, digits, dots, - and _"
MAX_SEATS = 100
MAX_USD = 10**9
USD_PLACES = 30


class Manifest(Document):
    """What a person wrote. No value is converted: `"20"` is not a number, nor `true` a count."""

    model_config = ConfigDict(strict=True)


def require_one_of(manifest: Manifest, first: str, second: str) -> None:
    if (getattr(manifest, first) is None) == (getattr(manifest, second) is None):
        raise ValueError(f"Give exactly one of `{first}` and `{second}`.")


def text_stands_for(key: str, model: type[Manifest]) -> BeforeValidator:
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value,
        json_schema_input_type=str | model,
    )


def _shaped(pattern: str, wanted: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{quoted(text)} is not {wanted}.")
        return text

    return AfterValidator(check)


def _distinct(items: tuple[str, ...]) -> tuple[str, ...]:
    seen = set()
    for item in items:
        if item in seen:
            raise ValueError(f"{quoted(item)} is listed twice.")
        seen.add(item)
    return items


def _variable(name: str) -> str:
    # The text is not repeated: it may be a key, pasted where its name belongs.
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", name):
        raise ValueError("Give a name such as API_TOKEN (letters, digits and _), not a value.")
    return name


def _not_a_model_key(name: str) -> str:
    if name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        raise ValueError(f"{name} stays in the gateway, through which a Harness reaches models.")
    return name


def _setting(value: Json) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int) or (isinstance(value, str) and "\0" not in value):
        return str(value)
    raise ValueError("Expected text or a whole number. Put the value in quotes.")


def _plain_path(path: str) -> str:
    parts = path.split("/")
    if not path.isprintable() or re.search(r"[\\*?]", path) or {"", ".", ".."} & set(parts):
        raise ValueError(
            f"{quoted(path)} is not a plain relative path, such as out/report.md: "
            "it can have no wildcard, no `.` or `..`, and no leading or trailing slash."
        )
    return path


def network_of(value: Json) -> Network:
    if value in ("none", []):
        return "none"
    if value == "public":
        return "public"
    if not isinstance(value, list):
        raise ValueError(f"Expected none, public or a list of HOST:PORT, not {quoted(value)}.")
    for entry in value:
        address = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):(\d{1,5})", str(entry), re.ASCII)
        if not address or not 0 < int(address[2]) < 65536:
            raise ValueError(f"{quoted(entry)} is not HOST:PORT, such as api.example.com:443.")
    return tuple(dict.fromkeys(entry.lower() for entry in value))


def text_or_list(expected: str) -> PlainValidator:
    def check(value: Json) -> str | tuple[str, ...]:
        if isinstance(value, str):
            return value
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return tuple(value)
        raise ValueError(f"Expected {expected}.")

    return PlainValidator(check, json_schema_input_type=str | list[str])


def _one_or_many(value: Json) -> Json:
    return [value] if isinstance(value, str) else value


def _whole_as_text(value: Json) -> Json:
    whole = type(value) is int or (type(value) is float and value.is_integer())
    return str(int(value)) if whole else value


def _criteria(value: Json) -> Json:
    if isinstance(value, list):
        return {str(number): text for number, text in enumerate(value, 1)}
    return {"criteria": value} if isinstance(value, str) else value


def _seats(value: Json) -> Json:
    if type(value) is not int and not isinstance(value, list | dict):
        raise ValueError("Expected a count, a list of names, or a mapping of seat to Agent.")
    count = value if isinstance(value, int) else len(value)
    if not 2 <= count <= MAX_SEATS:
        raise ValueError(f"A party has 2 to {MAX_SEATS} seats, not {count}.")
    if isinstance(value, dict):
        return value
    names = range(1, value + 1) if isinstance(value, int) else value
    if not all(type(name) in (str, int) for name in names):
        raise ValueError("A list of seats holds only names. To fix an Agent, use a mapping.")
    return dict.fromkeys(_distinct(tuple(map(str, names))))


T = TypeVar("T")
# Not `type` statements, which Pydantic would name in the published schemas.
Items = Annotated[tuple[T, ...], Strict(False)]
"""A list in the file. Its items stay strict."""
Distinct = Annotated[tuple[T, ...], Strict(False), AfterValidator(_distinct)]

Name = Annotated[str, _shaped(NAME, NAME_RULE)]
# A dot separates an App from its action, and a Verifier from its subscore.
DotlessName = Annotated[
    str, _shaped(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", "a name: up to 64 letters, digits, - and _")
]
Entry = Annotated[
    str,
    _shaped(r"[^:\x00]+\.py:[^\W\d]\w*", "FILE.py:NAME, such as app.py:Counter"),
    AfterValidator(lambda entry: entry.removeprefix("./")),
]
AppAction = Annotated[str, _shaped(r"[\w-]+\.\w+", "APP.ACTION, such as customer.hear")]
Pin = Annotated[str, _shaped(r"sha256:[0-9a-f]{64}", "sha256: and 64 lower-case hex digits")]
Image = Annotated[str, _shaped(r"[A-Za-z0-9][\w.:/@-]*", "an image, such as python:3.14-slim")]
Variable = Annotated[str, AfterValidator(_variable)]
HarnessSecret = Annotated[Variable, AfterValidator(_not_a_model_key)]
Setting = Annotated[str, PlainValidator(_setting, json_schema_input_type=str | int | bool)]
PlainPath = Annotated[str, AfterValidator(_plain_path)]
Label = Annotated[str, BeforeValidator(_whole_as_text, json_schema_input_type=str | int)]
Money = Annotated[Decimal, Field(strict=False, ge=0, le=MAX_USD, decimal_places=USD_PLACES)]
Cap = Annotated[Decimal, Field(strict=False, gt=0, le=MAX_USD, decimal_places=USD_PLACES)]
Weight = Annotated[float, Field(ge=0, le=1e9)]
Reach = Annotated[
    Network,
    PlainValidator(network_of, json_schema_input_type=Literal["none", "public"] | list[str]),
]
Requirements = Annotated[
    str | tuple[str, ...], text_or_list("a list of requirements, or the name of a file of them")
]
OneOrMany = Annotated[
    Items[str], BeforeValidator(_one_or_many, json_schema_input_type=str | list[str])
]
Criteria = Annotated[
    dict[DotlessName, Annotated[str, _shaped(r"(?s).*\S.*", "a criterion: it is empty")]],
    Field(min_length=1, max_length=50),
    BeforeValidator(_criteria, json_schema_input_type=str | list[str] | dict[str, str]),
]
Seats = Annotated[
    dict[Name, str | None],
    BeforeValidator(_seats, json_schema_input_type=int | list[str | int] | dict[str, str | None]),
]
