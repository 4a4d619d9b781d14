"""Evaluates the annotations that fairtrial needs, and leaves the rest to type checkers."""

import inspect
import sys
from collections.abc import Callable, Collection
from types import SimpleNamespace
from typing import Any, get_type_hints

if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    def parameters_of(method: Callable[..., Any]) -> list[inspect.Parameter]:
        signature = inspect.signature(method, annotation_format=Format.FORWARDREF)
        return list(signature.parameters.values())

    def annotations_of(owner: Any) -> dict[str, Any]:
        try:
            return get_annotations(owner)
        except (NameError, AttributeError, TypeError):
            # They are evaluated all at once, so one that fails takes the others with it.
            # FORWARDREF would hide a misspelt constraint inside `Annotated`.
            return get_annotations(owner, format=Format.STRING)

else:
    annotations_of = inspect.get_annotations

    def parameters_of(method: Callable[..., Any]) -> list[inspect.Parameter]:
        return list(inspect.signature(method).parameters.values())


def hints_of(owner: Any, names: Collection[str], app: type) -> dict[str, Any]:
    """The types of these names, as a method or a base class of the App annotates them."""
    wanted = {name: hint for name, hint in annotations_of(owner).items() if name in names}
    owner = inspect.unwrap(owner)
    module = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    # Without the methods, so that `list[str]` keeps its meaning beside an action named `list`.
    scope = {
        name: member
        for base in reversed(app.__mro__)
        for name, member in vars(base).items()
        if not inspect.isdatadescriptor(member) and not inspect.isroutine(member)
    }
    scope |= {each.__name__: each for each in getattr(owner, "__type_params__", ())}
    return get_type_hints(
        SimpleNamespace(__annotations__=wanted),
        getattr(owner, "__globals__", module),
        scope,
        include_extras=True,
    )


def undefined(error: NameError) -> str:
    name = f"`{error.name}`" if error.name else str(error)
    return (
        f"it needs {name}, which is not defined when the App runs. "
        "Define it, or import it outside `if TYPE_CHECKING`."
    )
