"""Serves one App to the app-host: one request, then one reply.

A reply whose snapshot is `{"blob": true}` is followed by the snapshot as a message of its own.
"""

import fcntl
import os
import select
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from fairtrial._calling import call
from fairtrial._driver import AppType, BadArguments, Driver, as_error, as_outcome
from fairtrial._ordered import in_order
from fairtrial.app import ActionError, TaskView
from fairtrial_formats.patches import diff_outlines, outline
from fairtrial_formats.values import MAX_DEPTH, dumps, loads, too_deep
from fairtrial_runner.loading import explain, load_entry, loading
from fairtrial_runner.model_door import model_at_the_door
from fairtrial_sandbox.channel import Channel

Reply = dict[str, Any]
_WHOLE_BYTES = 2 << 10
_INLINE_BYTES = 32 << 10
_STATE_CHECK_SECONDS = 1
_HOOKS = ("turn", "observe", "close")


class _Interrupted(BaseException):
    """The episode's time ran out in the middle of an action."""


class Lost(BaseException):
    """The system behind the App is gone. The message follows the App's name."""


def load(arguments: Mapping[str, Any]) -> Callable[[Channel], None]:
    with loading():
        kind = AppType.of(load_entry(arguments["entry"]))
    return lambda channel: Server(kind, channel).serve()


def _bounded(value: Any, what: str) -> Any:
    if too_deep(value):
        raise ValueError(f"{what} is nested more than {MAX_DEPTH} deep")
    return value


class Server:
    def __init__(self, kind: AppType, channel: Channel) -> None:
        self._kind, self._channel = kind, channel
        self._last_snapshot: bytes | None = None
        self._blob: bytes | None = None
        self._acting = False

    def serve(self) -> None:
        self._watch_for_interrupts()
        while True:
            request = loads(self._channel.receive())
            if (operation := request.pop("do")) == "interrupt":
                continue
            try:
                reply = dumps(getattr(self, f"_{operation}")(**request))
            except Lost as error:
                reply, self._blob = dumps({"lost": str(error)}), None
            except BaseException as error:
                reply, self._blob = dumps({"failed": explain(error)}), None
            self._channel.send(reply)
            if self._blob is not None:
                self._channel.send(self._blob)
                self._blob = None

    def _describe(self, states: Mapping[str, Any], secrets: Mapping[str, str]) -> Reply:
        # A State that is slow to build is not built twice for every Task: `reset` checks the rest.
        deadline = time.monotonic() + _STATE_CHECK_SECONDS
        for task, state in states.items():
            if time.monotonic() < deadline:
                self._kind.make_state(task, state)
        actions = [
            {"name": action.name, "description": action.description}
            | {"parameters": action.parameters}
            | vars(action.options)
            for action in self._kind.actions.values()
        ]
        return {"actions": actions, "hooks": [h for h in _HOOKS if self._kind.overrides(h)]}

    def _reset(self, task: Mapping[str, Any], seats: list[str], **world: Any) -> Reply:
        world["model"] = model_at_the_door(world["model"], world["secrets"])
        self._driver = self._new_driver(task=TaskView(**task), seats=tuple(seats), **world)
        observation = self._driver.reset()
        return {"observation": observation, "snapshot": self._snapshot()}

    def _new_driver(self, **world: Any) -> Driver:
        return Driver(self._kind, **world)

    def _act(self, action: str, arguments: str, seat: str, snapshot: bool) -> Reply:
        reply: Reply
        try:
            with self._interruptible():
                text, images = as_outcome(self._driver.perform(action, arguments, seat))
            reply = {"text": text, "images": images}
        except Lost:
            raise
        except ActionError as error:
            kind = "invalid" if isinstance(error, BadArguments) else "refused"
            reply = {"text": as_error(error), "error": kind}
        except _Interrupted:
            reply = {"error": "interrupted"}
        except BaseException as error:
            reply = {"error": "crashed", "traceback": explain(error)}
        reply["terminated"] = self._driver.terminated()
        if snapshot:
            reply["snapshot"] = self._snapshot()
        return reply

    def _observe(self, seat: str) -> Reply:
        return {"text": self._driver.observe(seat)}

    def _turn(self) -> Reply:
        return {"seat": self._driver.turn()}

    def _finish(self) -> Reply:
        view = _bounded(loads(dumps(call(self._driver.app.view))), "the view")
        return {"view": view, "snapshot": self._snapshot()}

    def _query(self, action: str, arguments: str) -> Reply:
        try:
            result = loads(dumps(in_order(self._driver.perform(action, arguments, None))))
        except ActionError as error:
            return {"error": str(error)}
        return {"result": _bounded(result, "the result")}

    def _restore(self, snapshot: Any) -> Reply:
        self._driver.restore(snapshot)
        return {}

    def _close(self) -> Reply:
        call(self._driver.app.close)
        return {}

    def _snapshot(self) -> Reply:
        """Small snapshots go whole. A large one goes once, and after that only its changes."""
        value = self._driver.snapshot()
        last, self._last_snapshot = self._last_snapshot, outline(value)
        if last is not None and len(self._last_snapshot) > _WHOLE_BYTES:
            patch = list(diff_outlines(last, self._last_snapshot))
            return {"patch": _bounded(patch, "the snapshot")}
        if len(content := dumps(value)) > _INLINE_BYTES:
            self._blob = content
            return {"blob": True}
        return {"value": _bounded(loads(content), "the snapshot")}

    def _watch_for_interrupts(self) -> None:
        """The app-host writes during an action only to interrupt it, so any input does that."""

        def on_input(*_: object) -> None:
            if self._acting and select.select([self._channel], [], [], 0)[0]:
                self._acting = False
                raise _Interrupted

        signal.signal(signal.SIGIO, on_input)
        fcntl.fcntl(self._channel, fcntl.F_SETOWN, os.getpid())
        flags = fcntl.fcntl(self._channel, fcntl.F_GETFL)
        fcntl.fcntl(self._channel, fcntl.F_SETFL, flags | os.O_ASYNC)

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        self._acting = True
        try:
            yield
        finally:
            self._acting = False
