"""Which image is the default, and what `describe` says of an image's Python."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files

from fairtrial_sandbox.interface import Host
from fairtrial_sandbox.requirements import Target

DEFAULT_VARIABLE = "FAIRTRIAL_RUNTIME_IMAGE"
_DEFAULT = "python:3.14-slim"
_TARGET = re.compile(r"/[^\n\0]+\n3\.\d+\.\d+\n\w+\n(2\.\d\d?|None)")


def default_image_name(host: Host) -> str:
    return host.variables.get(DEFAULT_VARIABLE) or _DEFAULT


def script(*modules: str) -> str:
    """For an image's `python -c`: the text of these modules of this package, one after another."""
    root = files("fairtrial_sandbox")
    return "\n".join(root.joinpath(f"{module}.py").read_text() for module in modules)


@dataclass(frozen=True)
class Python:
    target: Target
    is_compiled: bool
    """Whether its standard library has bytecode."""
    libraries: frozenset[str]
    """Of those that `describe` was asked about, the ones that it has."""
    variables: dict[str, str]

    @classmethod
    def described(cls, output: bytes) -> "Python | None":
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            said = json.loads(output)
            target = Target(**said["target"])
            # The image chose these words, and they go into pip's command.
            if _TARGET.fullmatch("\n".join(map(str, vars(target).values()))):
                variables = {name: str(value) for name, value in said["variables"].items()}
                return cls(target, bool(said["is_compiled"]), frozenset(said["has"]), variables)
        return None
