"""What is brought into a container, in read-only volumes, so that any image will do.

The supervisor always runs on a copy of the default image's Python, which no image and no `setup`
can change. The program runs on its image's own Python, or on that copy if there is none.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from docker.types import Mount

from fairtrial_sandbox.containers.interpreters import DEFAULT_VARIABLE, script
from fairtrial_sandbox.containers.needs import (
    key_of,
    libraries_failed,
    libraries_for,
    source_digest,
)
from fairtrial_sandbox.containers.orders import LIBRARIES, REQUIREMENTS, RUNNER, SUPPLIES
from fairtrial_sandbox.docker import images
from fairtrial_sandbox.docker.images import Image
from fairtrial_sandbox.docker.workshop import Workshop, mounted
from fairtrial_sandbox.installation import guest_packages
from fairtrial_sandbox.interface import Blueprint, LoadFailed, SandboxFailed, Unavailable
from fairtrial_sandbox.requirements import Target, index_settings, install

PYTHON, GUEST = f"{SUPPLIES}/python", f"{SUPPLIES}/guest"
OUR_PYTHON = (
    *(f"{PYTHON}/lib/ld.so", "--library-path", f"{PYTHON}/lib"),
    *("--argv0", f"{PYTHON}/bin/python3", f"{PYTHON}/bin/cpython"),
)
_COMPILE = "import compileall, sys; compileall.compile_dir(sys.argv[1], quiet=2)"


@dataclass(frozen=True)
class Interpreter:
    command: Sequence[str]
    target: Target
    home: Image
    """Whose `python3` compiles for it. What an image compiles reaches no other image."""


@dataclass(frozen=True)
class Supplies:
    image: str
    """The id of the image to start."""
    interpreter: Interpreter
    mounts: list[Mount]


async def supply(shop: Workshop, default: Image, image: Image, blueprint: Blueprint) -> Supplies:
    ours = await _our_interpreter(shop, default)
    theirs, start = ours, image.id
    # A workspace needs only the standard library, so its image is neither probed nor compiled.
    needs = libraries_for(blueprint)
    if needs and (python := await images.python_in(shop, image)):
        # Images with the same Python share what the default image has compiled.
        is_alike = replace(python.target, executable=ours.target.executable) == ours.target
        target = python.target
        theirs = Interpreter([target.executable], target, default if is_alike else image)
        start = await images.with_bytecode(shop, image, python)
    volumes = {
        PYTHON: await _bundle(shop, default),
        GUEST: await _our_code(shop, ours, GUEST),
        RUNNER: await _our_code(shop, theirs, RUNNER),
    }
    if needs:
        volumes[LIBRARIES] = await _libraries(shop, theirs, needs)
    if requirements := blueprint.plan.requirements:
        indexes = index_settings(shop.engine.host)
        volumes[REQUIREMENTS] = await _installed(shop, theirs, requirements, REQUIREMENTS, indexes)
    return Supplies(start, theirs, [mounted(name, target) for target, name in volumes.items()])


async def package_volume(shop: Workshop, default: Image, digest: str, folder: Path) -> str:
    async def fill(volume: str) -> None:
        mount = mounted(volume, RUNNER, writable=True)
        async with shop.chore(default.id, ["true"], mount) as container:
            await shop.upload(container, RUNNER, {".": folder})

    return await shop.volume(f"package-{key_of(digest)}", fill)


async def _our_interpreter(shop: Workshop, default: Image) -> Interpreter:
    python = await images.python_in(shop, default)
    if not images.can_be_lent(python):
        raise Unavailable(
            f"The image that {DEFAULT_VARIABLE} names must have `python3` 3.11 to 3.14, "
            "on glibc 2.33 or later, as python:3.14-slim does. Any image will do under `runtime`."
        )
    return Interpreter(
        OUR_PYTHON, replace(python.target, executable=f"{PYTHON}/bin/python3"), default
    )


async def _bundle(shop: Workshop, default: Image) -> str:
    source = script("docker/inside/bundle")

    async def fill(volume: str) -> None:
        mount = mounted(volume, PYTHON, writable=True)
        async with shop.chore(default.id, ["python3", "-Bc", source, PYTHON], mount) as container:
            await _run(shop, container, "Copying the default image's Python")

    return await shop.volume(f"python-{key_of(default.id, source)}", fill)


async def _our_code(shop: Workshop, interpreter: Interpreter, target: str) -> str:
    async def fill(volume: str) -> None:
        folders = {folder.name: folder for folder in guest_packages()}
        await _fill(shop, interpreter, volume, target, folders)

    key = key_of(interpreter.home.id, await asyncio.to_thread(source_digest))
    return await shop.volume(f"runner-{key}", fill)


async def _libraries(shop: Workshop, interpreter: Interpreter, pins: Sequence[str]) -> str:
    # Their commands are never run, so interpreters that differ in path alone share them.
    nameless = replace(interpreter, target=replace(interpreter.target, executable="python3"))
    try:
        return await _installed(shop, nameless, pins, LIBRARIES)
    except LoadFailed as error:
        raise libraries_failed("docker", error) from None


async def _installed(
    shop: Workshop,
    interpreter: Interpreter,
    requirements: Sequence[str],
    target: str,
    indexes: object = None,
) -> str:
    async def fill(volume: str) -> None:
        folder = await install(shop.engine.host, requirements, interpreter.target)
        await _fill(shop, interpreter, volume, target, {".": folder})

    key = key_of(interpreter.home.id, interpreter.target, sorted(requirements), indexes)
    return await shop.volume(f"libraries-{key}", fill)


async def _fill(
    shop: Workshop, interpreter: Interpreter, volume: str, target: str, folders: Mapping[str, Path]
) -> None:
    command = ["python3", "-I", "-c", _COMPILE, target]
    mount = mounted(volume, target, writable=True)
    async with shop.chore(interpreter.home.id, command, mount) as container:
        await shop.upload(container, target, folders)
        await _run(shop, container, "Compiling Python modules")


async def _run(shop: Workshop, container: str, work: str) -> None:
    try:
        await shop.run(container)
    except SandboxFailed as error:
        raise SandboxFailed(f"{work} in a container failed: {error}") from None
