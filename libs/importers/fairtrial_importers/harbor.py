"""Adds a folder of Harbor tasks to a project, as a Benchmark."""

import json
import os
import re
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

from fairtrial_formats.errors import InputError
from fairtrial_formats.plan import Limits
from fairtrial_project.fields import NAME, NAME_RULE
from fairtrial_project.harbor.config import unknown_keys
from fairtrial_project.harbor.tasks import HarborTask, refuse_shared_grading, task_folders
from fairtrial_project.packages import Packages
from fairtrial_project.problems import Place, Problems, first_of, quoted
from fairtrial_project.project import Project
from fairtrial_project.repository import Repository, is_private


@dataclass(frozen=True)
class AddedTasks:
    benchmark: str
    path: str
    tasks: list[str]
    shared: list[str]
    """The tasks that are graded in the Agent's container."""
    skipped: dict[str, str]
    """With the reason for each."""
    ignored_keys: list[str]
    copied: bool


def add_harbor(
    project: Project, name: str, source: Path, *, shared_grading: bool, skip_unsupported: bool
) -> AddedTasks:
    """Tasks in the project's repository are read where they are, and any others are copied."""
    home, source = project.root / "benchmarks" / name, Path(os.path.realpath(source))
    if not re.fullmatch(NAME, name):
        raise InputError(f"{quoted(name)} is not {NAME_RULE}.")
    if os.path.lexists(home):
        raise InputError(f"benchmarks/{name} is there already. Choose another name, or delete it.")
    if not source.is_dir():
        raise InputError(f"{source} is not a folder.")
    root = project.repository.root
    in_place = source.is_relative_to(root) and not project.root.is_relative_to(source)
    in_place = in_place and not any(map(is_private, source.relative_to(root).parts))
    repository = project.repository if in_place else Repository(source, source.parent)
    folders = task_folders(repository, source)
    tasks, skipped = _read(repository, folders, skip_unsupported)
    shared = [task for task in tasks if tasks[task].config.is_shared]
    if shared and not shared_grading:
        raise refuse_shared_grading(shared, "pass --shared-grading")
    lines = [f"harbor: {json.dumps(os.path.relpath(source, home) if in_place else 'tasks')}"]
    lines += ["shared_grading: true"] if shared_grading else []
    lines += [f"skip: {json.dumps([*skipped])}"] if skipped and in_place else []
    manifest = "tasks:\n" + "".join(f"  {line}\n" for line in lines)
    manifest += "verifiers: [harbor]\nlimits: {max_turns: 1000}\n"
    _write(home, manifest, [] if in_place else [f for f in folders if f.name in tasks])
    ignored = sorted({key for task in tasks.values() for key in unknown_keys(task.config)})
    path = f"benchmarks/{name}/benchmark.yaml"
    return AddedTasks(name, path, [*tasks], shared, skipped, ignored, copied=not in_place)


def _read(
    repository: Repository, folders: list[Path], skipping: bool
) -> tuple[dict[str, HarborTask], dict[str, str]]:
    tasks, skipped = {}, {}
    for folder in folders:
        problems = Problems()
        try:
            with problems.at(Place(repository.show(folder / "task.toml"))):
                task = HarborTask(repository, folder, Packages())
                task.as_task(Limits().max_seconds)
                tasks[folder.name] = task
            problems.check()
        except InputError as error:
            skipped[folder.name] = str(error)
    if skipped and not (skipping and tasks):
        advice = ["Pass --skip-unsupported to add the other tasks."] if tasks else []
        raise InputError("\n".join([*first_of([*skipped.values()]), *advice]))
    return tasks, skipped


def _write(home: Path, manifest: str, folders: list[Path]) -> None:
    """The Benchmark appears whole, or not at all."""
    draft = home.with_name(f".draft-{secrets.token_hex(4)}")
    try:
        draft.mkdir(parents=True)
        for folder in folders:
            shutil.copytree(folder, draft / "tasks" / folder.name, symlinks=True)
        (draft / "benchmark.yaml").write_text(manifest)
        draft.rename(home)
    except OSError as error:
        raise InputError(f"The tasks cannot be copied to {home}: {error}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
