"""Turns an action's arguments into an HTTP request, as OpenAPI's styles prescribe."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from fairtrial._driver import BadArguments
from fairtrial_formats.connectors import Body, Operation, Parameter
from fairtrial_formats.values import dumps
from fairtrial_runner.connectors.http import fits_a_header

_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}
Pairs = list[tuple[str, str]]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value).decode()


def _quoted(value: Any) -> str:
    return quote(_text(value), safe="")


def _items(value: Any, explode: bool, encode: Callable[[Any], str] = _quoted) -> list[str]:
    if isinstance(value, dict):
        between = "=" if explode else ","
        return [f"{encode(key)}{between}{encode(item)}" for key, item in value.items()]
    return [*map(encode, value)] if isinstance(value, list) else [encode(value)]


def _deep(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _deep(f"{name}[{key}]", item)
    else:
        yield _quoted(name), _quoted(value)


def _pairs(parameter: Parameter, value: Any) -> Pairs:
    """Encoded names and values, for a query, a form or a cookie."""
    name = _quoted(parameter.name)
    if parameter.style == "deepObject":
        return [*_deep(parameter.name, value)]
    if parameter.explode and isinstance(value, dict):
        return [(_quoted(key), _quoted(item)) for key, item in value.items()]
    if parameter.explode:
        return [(name, item) for item in _items(value, True)]
    return [(name, _DELIMITERS.get(parameter.style, ",").join(_items(value, False)))]


def _in_path(parameter: Parameter, value: Any) -> str:
    if parameter.style == "matrix":
        return "".join(f";{name}={item}" for name, item in _pairs(parameter, value))
    items = _items(value, parameter.explode)
    if parameter.style == "label":
        return "." + ("." if parameter.explode else ",").join(items)
    return ",".join(items)


def _path(template: str, values: Mapping[str, str]) -> str:
    def fill(segment: str) -> str:
        filled = re.sub(r"\{([^}]*)\}", lambda found: values[found[1]], segment)
        # Each of these leads to another operation, also where a server decodes %2F first.
        if filled != segment and (not filled or {".", ".."} & {*re.split("%2F|%5C|%3B", filled)}):
            raise BadArguments(f"bad arguments: {segment} cannot be empty, `.` or `..`")
        return filled

    return "/".join(map(fill, template.split("/")))


def _joined(pairs: Pairs, between: str = "&") -> str:
    return between.join(f"{name}={value}" for name, value in pairs)


def _body(body: Body, value: Any) -> dict[str, Any]:
    if body.form in ("json", "text"):
        return {"content": dumps(value) if body.form == "json" else _text(value).encode()}
    if not isinstance(value, dict):
        raise BadArguments("bad arguments: body must be an object")
    given = {name: item for name, item in value.items() if item is not None}
    if body.form == "multipart":
        return {
            "files": [
                (name, (name if name in body.files else None, _text(item).encode()))
                for name, items in given.items()
                for item in (items if isinstance(items, list) else [items])
            ]
        }
    pairs: Pairs = []
    for name, item in given.items():
        if field := body.fields.get(name):
            pairs += _pairs(field, item)
        else:
            pairs += [(_quoted(name), _quoted(i)) for i in (item if type(item) is list else [item])]
    return {"content": _joined(pairs).encode()}


def request_of(
    operation: Operation, arguments: Mapping[str, Any], base: str, fixed: Mapping[str, str]
) -> dict[str, Any]:
    """The arguments of `httpx2.Client.stream`. No argument can replace a pair of `fixed`."""
    path, headers = dict[str, str](), dict[str, str]()
    pairs: dict[str, Pairs] = {"query": [], "cookie": []}
    for argument, parameter in operation.inputs.items():
        if (value := arguments.get(argument)) is None:
            if parameter.place == "path":
                raise BadArguments(f"bad arguments: {argument} is required")
            continue
        value = dumps(value).decode() if parameter.style == "json" else value
        if parameter.place == "path":
            path[parameter.name] = _in_path(parameter, value)
        elif parameter.place == "header":
            headers[parameter.name] = ",".join(_items(value, parameter.explode, _text))
            if not fits_a_header(headers[parameter.name]):
                raise BadArguments(f"bad arguments: {argument} must be one line of ASCII")
        else:
            pairs[parameter.place] += _pairs(parameter, value)
    ours = {_quoted(name): _quoted(value) for name, value in fixed.items()}
    query = _joined([*(pair for pair in pairs["query"] if pair[0] not in ours), *ours.items()])
    if pairs["cookie"]:
        headers["Cookie"] = _joined(pairs["cookie"], "; ")
    url = base.rstrip("/") + _path(operation.path, path) + (f"?{query}" if query else "")
    request = {"method": operation.method, "url": url, "headers": headers}
    if operation.body and arguments.get("body") is not None:
        request |= _body(operation.body, arguments["body"])
        if "content" in request:
            headers["Content-Type"] = operation.body.media_type
    return request
