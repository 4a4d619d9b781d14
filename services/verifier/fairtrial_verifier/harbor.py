"""Grades a Harbor task by its own tests."""

import asyncio
import json
import math
import posixpath
from collections.abc import Mapping, Sequence
from typing import Any

from fairtrial_formats.controls import Controls
from fairtrial_formats.errors import Fault
from fairtrial_formats.plan import AppPlan, VerifierPlan
from fairtrial_formats.results import Grade
from fairtrial_formats.workspaces import REWARD_FILES, SHARED_REGRADE, Tested, Tests, Tree
from fairtrial_runner.workspace.client import Lost, Refused
from fairtrial_runner.workspace.furnishing import furnish
from fairtrial_runner.workspace.harbor import run_tests
from fairtrial_verifier.case import Case
from fairtrial_wire.v1.app_host_pb2 import RunTestsRequest

_FEEDBACK_CHARACTERS = 2000
_MAIN = "reward"


async def grade_by_tests(plan: VerifierPlan, case: Case) -> tuple[Grade, str, Controls | None]:
    """With what the tests printed, and the controls of their own container if they had one."""
    tests, controls = Tests(**case.task.expected), None
    if tests.apart:
        tested, controls = await _test_apart(case, tests, tests.apart)
    elif case.recall:
        tested = Tested(error=SHARED_REGRADE)
    else:
        request = RunTestsRequest(tests=tests.to_json())
        reply = await case.node.app_host(case.execution).RunTests(request)
        tested = Tested.model_validate_json(reply.tested)
    verdict: dict[str, Any] = {"feedback": tested.output[-_FEEDBACK_CHARACTERS:].strip()}
    try:
        verdict |= {"error": tested.error} if tested.error else _scores(tested.rewards)
    except ValueError as error:
        verdict["error"] = str(error)
    return Grade(verifier=plan.name, weight=plan.weight, **verdict), tested.output, controls


async def _test_apart(case: Case, tests: Tests, app: AppPlan) -> tuple[Tested, Controls | None]:
    assert app.workspace
    left = _handed_over(await asyncio.to_thread(case.final_tree, app.name), app.workspace.keep)
    try:
        async with case.supply.started(app) as container:
            await furnish(container, {})
            await container.empty([root for root in app.workspace.keep if root in left.folders])
            await container.unpack(left, user=tests.user)
            return await run_tests(container, tests), container.controls
    except (Fault, Lost, Refused) as error:
        return Tested(error=f"the container of the tests did not start: {error}"), None


def _handed_over(tree: Tree, roots: Sequence[str]) -> Tree:
    """Only artifacts cross. A link that leaves its artifact could lead to the tests' answers."""

    def root_of(path: str) -> str | None:
        plain = posixpath.normpath(path) == path
        return next((root for root in roots if plain and f"{path}/".startswith(f"{root}/")), None)

    def stays_inside(link: str) -> bool:
        at, root, parts = posixpath.dirname(link), root_of(link), tree.links[link].split("/")
        for number, part in enumerate(parts, 1):
            at = posixpath.normpath(posixpath.join(at, part))
            # Past another link, `..` is no longer the parent of what is written.
            if root_of(at) != root or (at in tree.links and number < len(parts)):
                return False
        return bool(root and parts[0])

    return Tree(
        files={path: text for path, text in tree.files.items() if root_of(path)},
        binary={path: content for path, content in tree.binary.items() if root_of(path)},
        links={path: target for path, target in tree.links.items() if stays_inside(path)},
        modes=tree.modes,
        folders=[*filter(root_of, tree.folders)],
    )


def _rewards(name: str, text: str) -> dict[str, float]:
    if not text.strip():
        raise ValueError(f"{name} is empty")
    wanted = "an object of finite numbers" if name.endswith(".json") else "a finite number"
    try:
        given = json.loads(text) if name.endswith(".json") else {_MAIN: text}
        rewards = {key: float(value) for key, value in given.items()}
    except ValueError, TypeError, AttributeError, OverflowError, RecursionError:
        rewards = {}
    if not rewards or not all(map(math.isfinite, rewards.values())):
        raise ValueError(f"{name} holds {text.strip()[:200]!r}, which is not {wanted}")
    return rewards


def _scores(files: Mapping[str, str]) -> dict[str, Any]:
    """The score is `reward`, or else the mean of all. Raises `ValueError`."""
    if not (name := next((name for name in REWARD_FILES if name in files), None)):
        raise ValueError("the tests wrote neither reward.txt nor reward.json in /logs/verifier")
    rewards = _rewards(name, files[name])
    counted = {_MAIN: rewards.pop(_MAIN)} if _MAIN in rewards else rewards
    for key, value in counted.items():
        if not 0 <= value <= 1:
            raise ValueError(f"in {name}, {key[:100]!r} is {value:g}, which is not between 0 and 1")
    return {
        "score": math.fsum(counted.values()) / len(counted),
        "scores": {key: value for key, value in rewards.items() if 0 <= value <= 1},
    }
