"""What an action costs in each kind of App, and what importing traces costs."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.counter import require_all_passed
from benchmarks.timing import PROGRAM, Timing, print_comparison, timed
from tests.apps.rig import NOTES, World, remote_notes, service
from tests.support.projects import act

TAU_BENCH = "tau-bench/historical_trajectories/gpt-4o-airline.json"
WORKLOADS = {"1 action": ("list", 1), "1,000 actions": ("list", 1000), "50 of 1 MB": ("big", 50)}
PYTHON_APP = """
    from fairtrial import App, action

    class Notes(App):
        @action
        def list(self) -> str:
            return "[]"

        @action
        def big(self) -> str:
            return "x" * 2**20
"""
DOCUMENT = {
    "openapi": "3.1.0",
    "paths": {f"/{name}": {"get": {"operationId": name}} for name in ("list", "big")},
}


def run() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        _actions(Path(scratch))
        if data := os.environ.get("FAIRTRIAL_TEST_DATA"):
            _imports(Path(scratch), Path(data, TAU_BENCH))
        else:
            print(f"\nTo time an import, set FAIRTRIAL_TEST_DATA to a folder with {TAU_BENCH}.")


def _actions(folder: Path) -> None:
    answers = {"/list": b"[]", "/big": b"x" * 2**20}
    with service(lambda heard: (200, answers[heard.path])) as api, service(remote_notes()) as mcp:
        apps: dict[str, Any] = {
            "Python": {"python": "app.py:Notes"},
            "MCP, a command": {"mcp": NOTES},
            "MCP, a URL": {"mcp": {"url": mcp.url}},
            "OpenAPI": {"openapi": {"spec": "api.json", "base_url": api.url}},
        }
        # Untimed: a first run writes bytecode and settings.
        _play(folder, apps["Python"], "list", 1)
        for title, (action, count) in WORKLOADS.items():
            timings = {kind: _play(folder, app, action, count) for kind, app in apps.items()}
            print_comparison(f"one Trial, {title}", timings)


def _play(folder: Path, app: dict[str, Any], action: str, count: int) -> Timing:
    check = f"sum(step.error is None for step in episode.steps) == {count}"
    world = World(folder / "actions", check, notes=app).tasks(only=[act(action)] * count)
    world.write({"environments/world/app.py": PYTHON_APP, "environments/world/api.json": DOCUMENT})
    timing = timed([PROGRAM, "-C", world.root, "run", "-a", "reference", "--json"], folder, {})
    (agent,) = json.loads(timing.stdout)["agents"]
    require_all_passed(next(iter(app)), agent["score"], agent["scored"], 1)
    return timing


def _imports(folder: Path, source: Path) -> None:
    runs = json.loads(source.read_text())
    tenfold = [run | {"id": f"{n}-{k}"} for n, run in enumerate(runs) for k in range(10)]
    world = World(folder / "imports").write({"tenfold.jsonl": tenfold})

    def add(name: str, traces: Path) -> Timing:
        arguments = ["app", "add", name, "--traces", traces, "--max-tasks", str(len(tenfold))]
        return timed([PROGRAM, "-C", world.root, *arguments], folder, {})

    timings = {
        f"{len(runs)} conversations": add("tau", source),
        "the same again": add("tau", source),
        "ten times as many": add("tenfold", world.root / "tenfold.jsonl"),
    }
    print_comparison("importing τ-bench", timings)
