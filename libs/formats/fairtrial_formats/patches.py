"""The difference between two snapshots, as JSON Patch (RFC 6902)."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from fairtrial_formats.values import dumps, loads

Operation = dict[str, Any]


def outline(value: object) -> bytes:
    """JSON with each member on a line of its own, indented by its depth.

    It can be taken apart and compared as text, many times faster than it can be parsed. And text
    tells 1 from 1.0 and from true, as a Verifier may, where Python's == does not.
    """
    return dumps(value, indent=1)


def diff(old: object, new: object) -> Iterator[Operation]:
    return diff_outlines(outline(old), outline(new))


def diff_outlines(old: bytes, new: bytes, path: str = "") -> Iterator[Operation]:
    if old == new:
        return
    depth, brackets = path.count("/") + 1, old[:1] + new[:1]
    if brackets == b"{{":
        yield from _diff_objects(_members(old, depth), _members(new, depth), path)
    elif brackets == b"[[":
        yield from _diff_lists(_items(old, depth), _items(new, depth), path)
    else:
        yield {"op": "replace", "path": path, "value": loads(new)}


def _split(container: bytes, depth: int, start: bytes) -> list[bytes]:
    """Cut before each line of that depth that begins with `start`. No string holds a line break."""
    inside = b"," + container[1 : -depth - 1]
    return re.split(b",\n" + b" " * depth + start, inside)[1:]


def _members(container: bytes, depth: int) -> dict[bytes, bytes]:
    parts = _split(container, depth, rb'("[^"\\]*(?:\\.[^"\\]*)*"): ')
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _items(container: bytes, depth: int) -> list[bytes]:
    return _split(container, depth, b"(?! )")


def _diff_objects(
    old: Mapping[bytes, bytes], new: Mapping[bytes, bytes], path: str
) -> Iterator[Operation]:
    for key in [key for key in {**old, **new} if old.get(key) != new.get(key)]:
        place = f"{path}/{loads(key).replace('~', '~0').replace('/', '~1')}"
        if key not in new:
            yield {"op": "remove", "path": place}
        elif key not in old:
            yield {"op": "add", "path": place, "value": loads(new[key])}
        else:
            yield from diff_outlines(old[key], new[key], place)


def _diff_lists(old: list[bytes], new: list[bytes], path: str) -> Iterator[Operation]:
    # Setting the common tail aside keeps an insertion or a removal down to one operation.
    old_end, new_end = len(old), len(new)
    while old_end and new_end and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    for index in range(min(old_end, new_end)):
        if old[index] != new[index]:
            yield from diff_outlines(old[index], new[index], f"{path}/{index}")
    for index in reversed(range(new_end, old_end)):
        yield {"op": "remove", "path": f"{path}/{index}"}
    for index in range(old_end, new_end):
        yield {"op": "add", "path": f"{path}/{index}", "value": loads(new[index])}


def apply(value: Any, patch: Iterable[Operation]) -> Any:
    """Return the changed value. It shares what did not change with `value`, which is left as is."""
    top = [value]
    copies: dict[int, Any] = {}
    for operation in patch:
        parent: Any = top
        place: Any = 0
        for part in operation["path"].split("/")[1:]:
            if id(parent[place]) not in copies:
                parent[place] = parent[place].copy()
                copies[id(parent[place])] = parent[place]
            parent = parent[place]
            key = part.replace("~1", "/").replace("~0", "~")
            place = int(key) if isinstance(parent, list) else key
        if operation["op"] == "remove":
            del parent[place]
        elif operation["op"] == "add" and isinstance(parent, list):
            parent.insert(place, operation["value"])
        else:
            parent[place] = operation["value"]
    return top[0]


def restore(snapshots: Iterable[Mapping[str, Any]], blob: Callable[[str], bytes]) -> Iterator[Any]:
    """The value of each of one App's `Snapshot`s, in order."""
    value = None
    for snapshot in snapshots:
        if snapshot.get("patch") is not None:
            value = apply(value, snapshot["patch"])
        elif snapshot.get("blob"):
            value = loads(blob(snapshot["blob"]))
        else:
            value = snapshot.get("value")
        yield value
