"""Twenty trivial Harbor tasks, each solved by its own solution, in Harbor and in fairtrial."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

from benchmarks.counter import require_all_passed
from benchmarks.peers import conda_program, venv
from benchmarks.timing import PROGRAM, Timing, median, print_comparison, timed
from tests.support.engine import WITHOUT_PYTHON, running_engine

TASKS, REPEATS, AT_ONCE = 20, 3, 8


def harbor_run(tasks: Path, home: Path, agent: str) -> tuple[list[str | Path], dict[str, str]]:
    """The command and the variables with which Harbor runs these tasks, into `home`/AGENT."""
    plugin = home / "docker" / "cli-plugins" / "docker-compose"
    if not plugin.exists():
        plugin.parent.mkdir(parents=True)
        plugin.symlink_to(conda_program("docker-compose", "docker-compose"))
    # Otherwise it waits ten seconds for each container to stop.
    (home / "init.yaml").write_text("services: {main: {init: true}}\n")
    command = [venv("harbor") / "harbor", "run", "--yes", "--quiet"]
    command += ["-p", tasks, "-a", agent, "-o", home / agent, "-n", str(AT_ONCE)]
    command += ["--extra-docker-compose", home / "init.yaml"]
    quiet = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return command, {**quiet, "DOCKER_CONFIG": str(home / "docker"), "DOCKER_BUILDKIT": "0"}


def harbor_rewards(home: Path, agent: str) -> dict[str, dict[str, float] | None]:
    """By task, from Harbor's latest job."""
    results = (
        json.loads(p.read_text()) for p in max((home / agent).iterdir()).glob("*/result.json")
    )
    return {each["task_name"]: (each["verifier_result"] or {}).get("rewards") for each in results}


def run() -> None:
    with running_engine() as engine, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_tasks(folder)
        timings = {}
        for name, contender in (("fairtrial", _ours), ("Harbor", _theirs)):
            # The first run builds the images.
            _, *runs = (contender(folder, engine.variables) for _ in range(1 + REPEATS))
            timings[name] = median(runs)
    print_comparison(f"{TASKS} trivial Harbor tasks", timings)
    print("  CPU time leaves out the Docker engine and its containers.")


def _write_tasks(folder: Path) -> None:
    files = {
        "fairtrial.yaml": "name: harbor\n",
        "benchmarks/trivial/benchmark.yaml": (
            "tasks: {harbor: ../../tasks, shared_grading: true}\nverifiers: [harbor]\n"
        ),
    }
    for number in range(TASKS):
        task = {
            "task.toml": "[agent]\ntimeout_sec = 120\n",
            "instruction.md": f"Write {number} to /app/number.\n",
            "environment/Dockerfile": f"FROM {WITHOUT_PYTHON}\nWORKDIR /app\nENV TASK={number}\n",
            "solution/solve.sh": f"#!/bin/bash\necho {number} > number\n",
            "tests/test.sh": f"#!/bin/bash\ngrep -cx {number} number > /logs/verifier/reward.txt\n",
        }
        files |= {f"tasks/number-{number}/{name}": text for name, text in task.items()}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def _ours(folder: Path, variables: Mapping[str, str]) -> Timing:
    arguments = f"run -a reference --concurrency {AT_ONCE} --json".split()
    timing = timed([PROGRAM, *arguments], folder, variables)
    (agent,) = json.loads(timing.stdout)["agents"]
    require_all_passed("fairtrial", agent["score"], agent["scored"], TASKS)
    return timing


def _theirs(folder: Path, variables: Mapping[str, str]) -> Timing:
    command, own = harbor_run(folder / "tasks", folder, "oracle")
    timing = timed(command, folder, {**variables, **own})
    rewards = [each["reward"] for each in harbor_rewards(folder, "oracle").values() if each]
    require_all_passed("Harbor", sum(rewards) / TASKS, len(rewards), TASKS)
    return timing
