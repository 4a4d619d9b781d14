"""Runs one App through one episode. Sandboxes and `fairtrial.testing` both use this."""

import os
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError

from fairtrial._actions import Action, actions_of, problems
from fairtrial._calling import call
from fairtrial._hints import annotations_of, hints_of, undefined
from fairtrial._ordered import in_order
from fairtrial.app import ActionError, App, Image, State, TaskView
from fairtrial.model import NO_MODEL, Model
from fairtrial_formats.errors import InputError
from fairtrial_formats.values import dumps

MAX_OBSERVATION_BYTES = 16 << 20
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
"""Those that model providers take."""


class BadArguments(ActionError):
    """The arguments do not fit the action's type hints."""


def as_observation(value: object) -> str:
    content = b"" if value is None else value.encode() if isinstance(value, str) else dumps(value)
    _check_size(len(content))
    return content.decode()


def as_outcome(value: object) -> tuple[str, list[str]]:
    """An action's result as text, and its images as `data:` URLs."""
    parts = value if isinstance(value, list | tuple) else [value]
    images = [part for part in parts if isinstance(part, Image)]
    if not images:
        return as_observation(value), []
    if any(image.media_type not in IMAGE_TYPES for image in images):
        raise ValueError(f"an Image's media_type is one of {', '.join(IMAGE_TYPES)}")
    urls = [f"data:{i.media_type};base64,{b64encode(i.content).decode()}" for i in images]
    text = "\n".join("[image]" if isinstance(p, Image) else as_observation(p) for p in parts)
    _check_size(len(text.encode()) + sum(map(len, urls)))
    return text, urls


def _check_size(size: int) -> None:
    if size > MAX_OBSERVATION_BYTES:
        raise ValueError(f"an Observation may have {MAX_OBSERVATION_BYTES >> 20} MB at most")


def as_error(error: ActionError) -> str:
    return f"Error: {error}".encode(errors="backslashreplace").decode()


@dataclass(frozen=True)
class AppType:
    """All that can be worked out from the class alone, so that a template does it once."""

    cls: type[App[Any]]
    state: type[State]
    actions: Mapping[str, Action]

    @classmethod
    def of(cls, app: Any) -> "AppType":
        if not (isinstance(app, type) and issubclass(app, App)):
            raise InputError(f"{getattr(app, '__name__', app)} is not a subclass of fairtrial.App.")
        try:
            state = _state_type(app)
            state.model_rebuild()
        except NameError as error:
            raise InputError(
                f"The State of {app.__name__} cannot be checked: {undefined(error)}"
            ) from None
        kind = cls(app, state, actions_of(app))
        if not (kind.actions or kind.overrides("turn") or kind.overrides("observe")):
            raise InputError(f"{app.__name__} has no action. Put `@action` above a method.")
        return kind

    def make_state(self, task: str, fields: Mapping[str, Any]) -> State:
        try:
            return self.state.model_validate(fields)
        except ValidationError as error:
            raise InputError(
                f"The state of Task {task!r} does not fit {self.state.__name__}: {problems(error)}."
            ) from None

    def overrides(self, method: str) -> bool:
        return getattr(self.cls, method) is not getattr(App, method)


def _state_type(app: type[App[Any]]) -> type[State]:
    candidates = [
        parameter
        for base in app.__mro__
        for generic in vars(base).get("__orig_bases__", ())
        if App in getattr(get_origin(generic), "__mro__", ())
        for parameter in get_args(generic)
    ]
    declaring = next(base for base in app.__mro__ if "state" in annotations_of(base))
    candidates.append(hints_of(declaring, ["state"], app)["state"])
    candidates = [getattr(each, "__value__", each) for each in candidates]  # A `type` alias.
    for candidate in candidates:
        if isinstance(candidate, type) and hasattr(candidate, "model_validate"):
            return candidate
    for wrong in candidates:
        if wrong is not Any and not isinstance(wrong, TypeVar):
            raise InputError(
                f"The State of {app.__name__} is {getattr(wrong, '__name__', wrong)}, "
                "which is not a subclass of fairtrial.State."
            )
    return State


class Driver:
    def __init__(
        self,
        kind: AppType,
        *,
        state: Mapping[str, Any],
        task: TaskView,
        seed: int | str,
        secrets: Mapping[str, str],
        execution_id: str,
        seats: tuple[str, ...],
        model: Model = NO_MODEL,
    ) -> None:
        self.kind = kind
        # The attributes are set first, so that an `__init__` of the author's can use them.
        self.app = app = kind.cls.__new__(kind.cls)
        app.state = kind.make_state(task.id, state)
        app.task, app.rng, app.secrets = task, Random(seed), secrets
        app.execution_id, app.seats, app.seat = execution_id, seats, None
        app.model = model
        kind.cls.__init__(app)

    def reset(self) -> str:
        return as_observation(call(self.app.reset))

    def perform(self, name: str, arguments: bytes | str, seat: str | None) -> Any:
        """Run an action on arguments in JSON, and return what it returned."""
        try:
            checked = self.kind.actions[name].arguments.validate_json(arguments)
        except ValidationError as error:
            raise BadArguments(f"bad arguments: {problems(error)}") from None
        return self._as_seat(seat, name, checked)

    def observe(self, seat: str) -> str:
        return as_observation(self._as_seat(seat, "observe", {}))

    def terminated(self) -> bool:
        return bool(call(self.app.terminated))

    def turn(self) -> str | None:
        seat: str | None = call(self.app.turn)
        if seat is not None and seat not in self.app.seats:
            raise ValueError(f"turn() returned {seat!r}, which is not one of {self.app.seats}")
        return seat

    def snapshot(self) -> object:
        return in_order(call(self.app.snapshot))

    def restore(self, snapshot: Any) -> None:
        """Only where the snapshot is all that the App holds."""
        besides = [*(vars(self.app).keys() - App.__annotations__.keys()), *os.listdir()]
        if besides or self.kind.overrides("snapshot"):
            held = min(besides) if besides else "a snapshot() of its own"
            raise InputError(f"Its snapshot may not be all that it holds: it has {held}.")
        self.app.state = self.kind.make_state(self.app.task.id, snapshot)

    def _as_seat(self, seat: str | None, method: str, arguments: Mapping[str, Any]) -> Any:
        self.app.seat = seat
        try:
            return call(getattr(self.app, method), **arguments)
        finally:
            self.app.seat = None
