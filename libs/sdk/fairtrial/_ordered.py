"""JSON in which equal sets read the same. A set iterates in an order that depends on its past."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import orjson
from pydantic import BaseModel, RootModel

from fairtrial_formats.values import dumps, loads


def in_order(value: object) -> object:
    """What to write as JSON in its place. It can be written more than once."""
    return _sorted(value, loads(dumps(value))) if _may_be_unordered(value) else value


def _may_be_unordered(value: object) -> bool:
    """orjson walks a large State many times faster than Python can."""

    def look_inside(item: object) -> object:
        if isinstance(item, set | frozenset | Iterator):
            raise TypeError
        return [vars(item), item.model_extra] if isinstance(item, BaseModel) else None

    try:
        orjson.dumps(value, default=look_inside, option=orjson.OPT_NON_STR_KEYS)
    except TypeError:
        return True
    return False


def _sorted(value: Any, dumped: Any) -> Any:
    """Walks a value beside its JSON, as far as the two have one shape."""
    if not isinstance(dumped, dict | list):
        return dumped
    if isinstance(value, RootModel):
        return _sorted(value.root, dumped)
    if isinstance(dumped, list):
        if not isinstance(value, list | tuple | set | frozenset) or len(value) != len(dumped):
            return dumped
        items = list(map(_sorted, value, dumped))
        return sorted(items, key=_rank) if isinstance(value, set | frozenset) else items
    members = _members(value, dumped)
    return {key: _sorted(members.get(key), item) for key, item in dumped.items()}


def _members(value: Any, dumped: dict[str, Any]) -> dict[str, Any]:
    if isinstance(value, BaseModel):
        aliases = {n: f.serialization_alias for n, f in type(value).model_fields.items()}
        return {aliases.get(name) or name: item for name, item in value}
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    same_shape = isinstance(value, dict) and len(value) == len(dumped)
    return dict(zip(dumped, value.values(), strict=True)) if same_shape else {}


def _rank(item: Any) -> tuple[int, Any]:
    if isinstance(item, int | float):
        return 0, item
    return (1, item) if isinstance(item, str) else (2, dumps(item))
