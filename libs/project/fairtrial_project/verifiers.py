"""Resolves the Verifiers that a Benchmark lists."""

from dataclasses import replace
from os.path import realpath
from pathlib import Path
from typing import Any

from fairtrial_formats.plan import VerifierPlan
from fairtrial_project.environments import World
from fairtrial_project.manifests import BenchmarkManifest, Opinion, VerifierManifest
from fairtrial_project.packages import NOTHING, Packages
from fairtrial_project.problems import Problem, quoted
from fairtrial_project.project import Opened, Project
from fairtrial_project.sandboxes import Machine, plan_sandbox


def resolve_verifiers(
    project: Project, benchmark: Opened[BenchmarkManifest], world: World | None, packages: Packages
) -> tuple[tuple[VerifierPlan, ...], frozenset[Path]]:
    """The Verifiers, and every real folder and file that went into their packages."""
    plans: dict[str, VerifierPlan] = {}
    sources: set[Path] = set()
    for index, use in enumerate(benchmark.manifest.verifiers):
        with benchmark.at("verifiers", index):
            name = use.name or use.kinds[0]
            if name in plans:
                raise Problem(f"Two Verifiers are named {quoted(name)}. Drop or rename one.")
            if use.kinds:
                plan = _built_in(name, use, match=use.match)
            elif name == "harbor" and benchmark.manifest.tasks.harbor:
                plan = VerifierPlan(name=name, harbor=True)
            else:
                opened = project.open("Verifier", name, VerifierManifest)
                plan, read = _of_the_project(opened, world, packages)
                sources |= read
            weight = plan.weight if use.weight is None else use.weight
            plans[name] = plan.model_copy(update={"weight": weight})
    if len(plans) == len(benchmark.manifest.verifiers):
        weights = [plan.weight for plan in plans.values() if plan.gives_score]
        if not weights:
            message = "None gives a score. Add a `match`, or a Verifier that has a `check`."
            benchmark.refuse(message, "verifiers")
        elif not any(weights):
            benchmark.refuse("The weights of the scores sum to 0. Raise one.", "verifiers")
    return tuple(plans.values()), frozenset(sources)


def _built_in(name: str, written: Opinion, **fields: Any) -> VerifierPlan:
    judge, human = written.judge, written.human
    return VerifierPlan(
        name=name,
        judge=judge.criteria if judge else None,
        human=human.criteria if human else None,
        model=judge.model if judge else None,
        **fields,
    )


def _of_the_project(
    opened: Opened[VerifierManifest], world: World | None, packages: Packages
) -> tuple[VerifierPlan, frozenset[Path]]:
    manifest = opened.manifest
    if manifest.judge or manifest.human:
        return _built_in(opened.name, manifest, weight=manifest.weight), frozenset()
    machine = replace(world.machine, variables={}) if world else Machine()
    sandbox = plan_sandbox(opened, manifest, (), machine, NOTHING, packages)
    for key, entry in (("check", manifest.check), ("reward", manifest.reward)):
        file = entry and Path(realpath(opened.folder / entry.partition(":")[0]))
        if world and file in world.sources:
            opened.refuse("This is a symlink to a file that an App gets too. Move it here.", key)
    opened.problems.check()
    plan = VerifierPlan(
        name=opened.name,
        weight=manifest.weight,
        check=manifest.check,
        reward=manifest.reward,
        sandbox=sandbox.plan,
        secrets=manifest.secrets,
        max_seconds=manifest.max_seconds,
        model=manifest.model,
    )
    return plan, sandbox.sources
