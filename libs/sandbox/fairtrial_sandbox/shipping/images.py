"""Which image a blueprint's sandboxes start from, and whether it will do."""

from fnmatch import fnmatchcase

from fairtrial_sandbox import endings
from fairtrial_sandbox.containers import needs
from fairtrial_sandbox.containers.interpreters import Python, default_image_name, script
from fairtrial_sandbox.interface import Blueprint, Host, SandboxFailed, Unavailable
from fairtrial_sandbox.shipping.sandbox import Process

ADMITTED_VARIABLE = "FAIRTRIAL_RUNTIME_IMAGES"
NEEDS_PYTHON = "It needs `python3` on its PATH: CPython 3.11 to 3.14, with its whole library."


def image_for(host: Host, blueprint: Blueprint, runtime: str) -> str:
    """Raises `Unavailable`, also for whatever else of the blueprint would have to be built."""
    endings.refuse_builds(blueprint, runtime, "dockerfile", "setup", "writable")
    default = default_image_name(host)
    image, admitted = blueprint.plan.image or default, host.variables.get(ADMITTED_VARIABLE, "")
    # It is pulled with the provider's sign-ins, which open other people's images too.
    if image != default and not any(fnmatchcase(image, p.strip()) for p in admitted.split(",")):
        raise Unavailable(
            f"{blueprint.label} names the image {image}, which the {runtime} Runtime may not use. "
            f"Whoever runs the Job can add it, or a pattern with `*`, to {ADMITTED_VARIABLE}."
        )
    return image


def describing(*before: str) -> list[str]:
    """A command that runs these scripts, and then prints what `described` reads."""
    libraries = needs.pinned(needs.RUNNER_NEEDS + needs.CONNECTORS_NEED)
    return ["python3", "-BsPc", script(*before, "containers/describe"), *libraries]


async def described(image: str, process: Process) -> Python:
    """Raises `Unavailable`."""
    detail = ""
    try:
        if python := Python.described(await process.answer()):
            return python
    except SandboxFailed as error:
        detail = f" {error}"
    raise Unavailable(f"The image {image} cannot be used. {NEEDS_PYTHON}{detail}")
