"""A task's `task.toml`."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from fairtrial_formats.document import Json
from fairtrial_formats.plan import Healthcheck
from fairtrial_project.fields import Image, Label, Manifest, Setting, text_stands_for
from fairtrial_project.problems import Key, Place, Problems, quoted
from fairtrial_project.repository import Repository
from fairtrial_project.validation import validate

_TEMPLATE = re.compile(r"\$\{([^}:]+)(:-(.*))?\}", re.S)
_LINE = re.compile(r"\s*(?:\[+([\w.]+)\]+|([\w.]+)\s*=)")
_UNSUPPORTED = {
    "steps": "Tasks of several steps are",
    "gpus": "GPUs are",
    "tpu": "TPUs are",
    "mcp_servers": "A task's MCP servers are",
    "skills_dir": "Skills are",
    "collect": "Commands that collect artifacts are",
}
_WITHOUT_EFFECT = (
    *("schema_version", "version", "task", "metadata", "source", "multi_step_reward_strategy"),
    *("gpu_types", "destination"),
)


def _without_the_host(value: str) -> str:
    if not (template := _TEMPLATE.fullmatch(value)):
        return value
    if template[2] is None:
        raise ValueError(
            f"Taking {template[1]} from your environment is not supported: "
            "a task's container holds no secret."
        )
    return template[3]


def _megabytes(value: Json) -> Json:
    if isinstance(value, str) and (size := re.fullmatch(r"(\d+\.?\d*)([KMG])", value.upper())):
        return int(float(size[1]) * {"K": 1 / 1024, "M": 1, "G": 1024}[size[2]])
    raise ValueError(f"{quoted(value)} is not a size such as 2G or 512M.")


_Variables = dict[str, Annotated[Setting, AfterValidator(_without_the_host)]]
Seconds = Annotated[float, Field(gt=0, le=604_800)]
_Size = Annotated[int, BeforeValidator(_megabytes)]


class Section(Manifest):
    """As in Harbor, values are converted, and a key that is not known has no effect."""

    model_config = ConfigDict(strict=False, extra="allow")


class Networked(Section):
    network_mode: Literal["no-network", "public", "allowlist"] | None = None
    allowed_hosts: tuple[str, ...] = ()


class Check(Section, Healthcheck):
    model_config = Section.model_config


class Container(Networked):
    docker_image: Image | None = None
    os: str = "linux"
    build_timeout_sec: Seconds = 600
    cpus: Annotated[float, Field(gt=0)] | None = None
    memory_mb: Annotated[int, Field(ge=32)] | None = None
    storage_mb: Annotated[int, Field(ge=1)] | None = None
    memory: Annotated[_Size, Field(ge=32)] | None = None
    storage: Annotated[_Size, Field(ge=1)] | None = None
    allow_internet: bool = True
    env: _Variables = Field(default_factory=dict)
    healthcheck: Check | None = None
    workdir: str | None = None


class Agent(Networked):
    timeout_sec: Seconds | None = None
    user: Label | None = None


class Verifier(Networked):
    timeout_sec: Seconds = 600
    user: Label | None = None
    env: _Variables = Field(default_factory=dict)
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Container | None = None


class Solution(Section):
    env: _Variables = Field(default_factory=dict)


class Artifact(Section):
    source: str
    exclude: tuple[str, ...] = ()
    service: str = "main"


class Config(Section):
    environment: Container = Field(default_factory=Container)
    agent: Agent = Field(default_factory=Agent)
    verifier: Verifier = Field(default_factory=Verifier)
    solution: Solution = Field(default_factory=Solution)
    artifacts: tuple[Annotated[Artifact, text_stands_for("source", Artifact)], ...] = ()

    @property
    def is_shared(self) -> bool:
        mode = self.verifier.environment_mode
        return mode == "shared" or not (mode or self.verifier.environment)


def _extras(section: Section, above: Key = ()) -> Iterator[tuple[Key, Json]]:
    yield from (((*above, name), value) for name, value in (section.model_extra or {}).items())
    for name in type(section).model_fields:
        value = getattr(section, name)
        for part in value if isinstance(value, tuple) else [value]:
            if isinstance(part, Section):
                yield from _extras(part, (*above, name))


def unknown_keys(config: Config) -> list[str]:
    known = (*_WITHOUT_EFFECT, *_UNSUPPORTED)
    return [".".join(map(str, key)) for key, _ in _extras(config) if key[-1] not in known]


def _lines(text: str) -> dict[Key, int]:
    lines: dict[Key, int] = {}
    table: Key = ()
    for number, line in enumerate(text.split("\n"), 1):
        if found := _LINE.match(line):
            table = tuple(found[1].split(".")) if found[1] else table
            lines.setdefault((*table, *(found[2].split(".") if found[2] else ())), number)
    return lines


def read_config(repository: Repository, path: Path) -> tuple[Config, Place]:
    text = repository.read(repository.real(path), max_mb=1)
    place, problems = Place(repository.show(path), lines=_lines(text)), Problems()
    config = None
    try:
        config = validate(Config, tomllib.loads(text), place, problems)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        problems.add(Place(place.file, int(line[1]) if line else 1), f"This is not TOML: {error}.")
    for key, value in _extras(config) if config else ():
        if value and key[-1] in _UNSUPPORTED:
            problems.add(place, f"{_UNSUPPORTED[str(key[-1])]} not supported.", key)
    problems.check()
    assert config
    return config, place
