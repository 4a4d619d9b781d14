"""Turns an App's methods into tools, and checks the arguments that they are called with."""

import inspect
import re
from dataclasses import dataclass
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, with_config
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import TypedDict

from fairtrial._hints import hints_of, parameters_of, undefined
from fairtrial.app import OPTIONS_ATTRIBUTE, ActionOptions, App
from fairtrial_formats.errors import InputError

_ARGS_SECTION = re.compile(r"^(?:Args|Arguments):\n((?:[ \t]+.*\n?|\n(?=[ \t]))+)", re.MULTILINE)
_MAX_PROBLEMS = 10


class _WithoutTitles(GenerateJsonSchema):
    """Titles only repeat names, and a model pays for them on every turn."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@dataclass(frozen=True)
class Action:
    name: str
    options: ActionOptions
    description: str
    parameters: dict[str, Any]
    arguments: TypeAdapter[dict[str, Any]]


def problems(error: ValidationError) -> str:
    found = error.errors(include_url=False, include_input=False)[:_MAX_PROBLEMS]
    return "; ".join(
        f"{'.'.join(map(str, item['loc']))}: {item['msg']}" if item["loc"] else item["msg"]
        for item in found
    )


def actions_of(app: type[App[Any]]) -> dict[str, Action]:
    """In the order in which they were written. An override of an action is an action too."""
    marked = {
        name: getattr(member, OPTIONS_ATTRIBUTE)
        for base in reversed(app.__mro__)
        for name, member in vars(base).items()
        if hasattr(member, OPTIONS_ATTRIBUTE)
    }
    found = {}
    for name, options in marked.items():
        place = f"The action {app.__name__}.{name}"
        if hasattr(App, name) or name in App.__annotations__:
            raise InputError(f"{place} has a name that every App uses for itself. Rename it.")
        try:
            found[name] = _describe(app, name, options)
        except (PydanticUserError, NameError, TypeError) as error:
            said = undefined(error) if isinstance(error, NameError) else str(error)
            reason = said.partition("\n")[0]
            raise InputError(f"{place} cannot be described as a tool: {reason}") from None
    return found


def _describe(app: type[App[Any]], name: str, options: ActionOptions) -> Action:
    method = getattr(app, name)
    description, notes = _read_docstring(inspect.getdoc(method) or "")
    parameters = parameters_of(method)[1:]
    hints = hints_of(method, [parameter.name for parameter in parameters], app)
    fields: dict[str, Any] = {}
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"its parameter `{parameter}` cannot be passed by name")
        hint = hints.get(parameter.name, Any)
        if parameter.name in notes:
            hint = Annotated[hint, Field(description=notes[parameter.name])]
        if parameter.default is not parameter.empty:
            default = parameter.default
            is_field = isinstance(default, type(Field()))
            hint = NotRequired[Annotated[hint, default if is_field else Field(default)]]
        fields[parameter.name] = hint
    shape = with_config(ConfigDict(extra="forbid"))(TypedDict(name, fields))  # type: ignore[operator]
    arguments: TypeAdapter[dict[str, Any]] = TypeAdapter(shape)
    arguments.rebuild()  # Unlike using it, this says which name is undefined.
    schema = arguments.json_schema(schema_generator=_WithoutTitles)
    schema.pop("title", None)
    return Action(name, options, description, schema, arguments)


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """The description, and what a Google-style `Args:` section says of each parameter."""
    section = _ARGS_SECTION.search(text)
    if not section:
        return text, {}
    entries = re.split(r"^(\w+)(?: \(.*?\))?:", inspect.cleandoc("\n" + section[1]), flags=re.M)
    notes = {
        name: " ".join(note.split())
        for name, note in zip(entries[1::2], entries[2::2], strict=True)
    }
    return (text[: section.start()] + text[section.end() :].lstrip()).strip(), notes
