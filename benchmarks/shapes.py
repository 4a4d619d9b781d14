"""Work that is unlike the counter's, at one size and at ten times that."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.counter import require_all_passed
from benchmarks.model import loopback_model
from benchmarks.timing import PROGRAM, Timing, timed
from tests.apps.rig import World
from tests.support.projects import act, turn_of

STEPS = 100
APP = """
    from fairtrial import App, State, action

    class Books(State):
        size: int = 0
        orders: dict[str, dict] = {}

    class Shop(App[Books]):
        def reset(self):
            for n in range(self.state.size):
                items = [{"sku": f"sku-{n * k}", "price": n / 7} for k in range(3)]
                self.state.orders[str(n)] = {"status": "open", "buyer": f"Zoë {n}", "items": items}

        @action
        def ship(self, order: int) -> str:
            self.state.orders[str(order)]["status"] = "shipped"
            return "Shipped."

        @action
        def log(self, size: int) -> str:
            lines = (f'{n:08} INFO\\t"café" {self.rng.random():.16f}\\n' for n in range(size // 42))
            return "".join(lines)
"""
REWARDS = """
    def check(episode):
        return not any(step.error for step in episode.steps)

    def reward(step):
        order = str(step.arguments["order"])
        return float(step.before["orders"][order] != step.after["orders"][order])
"""
Shape = Callable[[World, int], str]
"""Fills in a project for one size, and gives the command's arguments."""


def observations(world: World, size: int) -> str:
    world.tasks({"instructions": json.dumps([10, size])}, only=[])
    return "run -m openai/reader"


def state(world: World, orders: int) -> str:
    verifier = {"check": "verify.py:check", "reward": "verify.py:reward"}
    world.write({"verifiers/judged/verifier.yaml": verifier, "verifiers/judged/verify.py": REWARDS})
    moves = [act("ship", order=n) for n in range(STEPS)]
    world.tasks({"state": {"shop": {"size": orders}}}, only=moves)
    return "run -a reference"


def party(world: World, seats: int) -> str:
    environment = {"apps": {"shop": {"python": "app.py:Shop"}}, "party": {"seats": seats}}
    world.write({"environments/world/environment.yaml": environment})
    world.tasks({"instructions": json.dumps([10, 42])}, only=[])
    return "run -m openai/reader"


def audit(world: World, tasks: int) -> str:
    check = "def check(episode):\n    return len(episode.steps) == 1"
    world.write({"verifiers/judged/verify.py": check})
    references = {f"t{n}": [act("ship", order=1)] for n in range(tasks)}
    world.tasks({"state": {"shop": {"size": 5}}}, **references)
    return "audit"


SHAPES: dict[str, tuple[Shape, int]] = {
    "a model reads 10 Observations of N bytes": (observations, 100_000),
    f"{STEPS} rewarded steps on a State of N orders": (state, 1000),
    "a party of N seats, 10 turns each": (party, 10),
    "an audit of N Tasks": (audit, 20),
}


def run() -> None:
    print(f"\n{'shapes':<46}{'N':>9}{'wall s':>9}{'at 10 N':>9}{'ratio':>8}{'CPU s':>9}")
    with loopback_model(read_logs) as base_url:
        for title, (shape, size) in SHAPES.items():
            small, large = (_time(shape, each, base_url) for each in (size, 10 * size))
            walls = f"{small.wall:9.2f}{large.wall:9.2f}{large.wall / small.wall:7.1f}x"
            print(f"  {title:<44}{size:>9,}{walls}{large.cpu:9.2f}", flush=True)


def read_logs(request: dict[str, Any]) -> object:
    """The instructions say how many logs to read, and their size."""
    asked = next(message for message in request["messages"] if message["role"] == "user")
    count, size = json.loads(asked["content"].partition("\n")[0])
    return [("log", {"size": size})] if turn_of(request) < count else "Read."


def new_world(folder: Path) -> World:
    check = "not any(step.error for step in episode.steps)"
    world = World(folder / "shop", check, shop={"python": "app.py:Shop"})
    return world.write({"environments/world/app.py": APP})


def _time(shape: Shape, size: int, base_url: str) -> Timing:
    variables = {"OPENAI_BASE_URL": base_url, "OPENAI_API_KEY": "loopback-benchmark-key"}
    with tempfile.TemporaryDirectory() as scratch:
        world = new_world(Path(scratch))
        command = [PROGRAM, "-C", world.root, *shape(world, size).split(), "--json"]
        timing = timed(command, Path(scratch), variables)
    # An audit that finds a fault fails by its exit status.
    for agent in json.loads(timing.stdout).get("agents", ()):
        require_all_passed(shape.__name__, agent["score"], agent["scored"], 1)
    return timing
