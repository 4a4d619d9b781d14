"""Loading and serving a program."""

import json
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn, NotRequired, TypedDict

from fairtrial_sandbox.channel import Channel

Serve = Callable[[Channel], object]
DOORS_VARIABLE = "FAIRTRIAL_DOORS"
_MAX_REFUSAL_CHARACTERS = 8000


class Program(TypedDict):
    module: str
    arguments: dict[str, Any]
    package: str
    variables: dict[str, str]
    requirements: NotRequired[str]
    """Where the guest finds the folder that `fairtrial_sandbox.requirements` installed."""
    libraries: NotRequired[list[str]]
    """Folders of the Python packages that `setup` installed."""


def set_variables(program: Program, scratch: str, doors: dict[int, int]) -> None:
    os.environ.update({"HOME": scratch, "TMPDIR": scratch, **program["variables"]})
    os.environ.update({"FAIRTRIAL_PACKAGE": program["package"], DOORS_VARIABLE: json.dumps(doors)})


def load(program: Program, refuse: Callable[[bytes], object] = lambda _: None) -> Serve:
    """Load the program or exit. If it says why with `SystemExit(text)`, `refuse` is told."""
    try:
        module = import_module(program["module"])
        if "requirements" in program:
            _offer_requirements(program["requirements"])
        for folder in program.get("libraries", ()):
            _offer_requirements(folder)
        loaded: Serve = module.load(program["arguments"])
    except BaseException as error:
        if isinstance(error, SystemExit) and isinstance(error.code, str):
            refuse(error.code[:_MAX_REFUSAL_CHARACTERS].encode(errors="replace"))
        exit_with(error)
    return loaded


def import_from(folder: str) -> None:
    """It replaces neither the standard library nor what has already been imported."""
    standard = [at for at, path in enumerate(sys.path) if path.endswith("lib-dynload")]
    sys.path.insert(max(standard, default=0) + 1, folder)


def _offer_requirements(folder: str) -> None:
    import_from(folder)
    for name, first in (("PYTHONPATH", folder), ("PATH", f"{folder}/bin")):
        os.environ[name] = os.pathsep.join(filter(None, [first, os.environ.get(name)]))


def serve(loaded: Serve, line: socket.socket) -> NoReturn:
    try:
        loaded(Channel(line))
    except EOFError:
        pass
    except BaseException as error:
        exit_with(error)
    _exit(0)


def exit_with(error: BaseException) -> NoReturn:
    """Exit as Python would, but never return into the code that forked this process."""
    status = 1
    try:
        if not isinstance(error, SystemExit):
            import traceback

            ours = error.__traceback__
            traceback.print_exception(type(error), error, ours and ours.tb_next)
        elif isinstance(error.code, int | None):
            status = (error.code or 0) & 0xFF
        else:
            print(error.code, file=sys.stderr)
    finally:
        _exit(status)


def _exit(status: int) -> NoReturn:
    with suppress(Exception):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)
