"""A plan as a whole."""

from collections import Counter
from collections.abc import Iterable
from math import isfinite

from fairtrial_formats.errors import InputError
from fairtrial_formats.plan import SOLE_SEAT, EnvironmentPlan, Plan, VerifierPlan
from fairtrial_formats.values import too_deep
from fairtrial_project.fields import Cap, DotlessName, Manifest, Name
from fairtrial_project.json_values import MAX_DEPTH, TOO_DEEP
from fairtrial_project.manifests import (
    EnvironmentManifest,
    Party,
    ProjectManifest,
    VerifierManifest,
    VerifierUse,
)
from fairtrial_project.problems import Problems, quoted
from fairtrial_project.resolve import JobRequest, check_request
from fairtrial_project.vetting.agents import vet_agent
from fairtrial_project.vetting.apps import vet_app, vet_entry, vet_sandbox
from fairtrial_project.vetting.spots import Spot, Unwritten, written

_OWN_DEPTH = 8
"""How far down in a plan a user's values begin."""


class _Names(Manifest):
    benchmark: Name | None = None
    name: Name | None = None
    budget_usd: Cap | None = None


class _VerifierName(Manifest):
    name: DotlessName


def vet_plan(plan: Plan) -> None:
    """Raises `InputError`."""
    spot = Spot(Unwritten("plan"), Problems())
    if too_deep(plan.model_dump(mode="json"), MAX_DEPTH + _OWN_DEPTH):
        raise InputError(spot.place.say(TOO_DEEP))
    check_request(
        JobRequest(
            attempts=plan.attempts,
            seed=plan.seed,
            concurrency=plan.concurrency,
            runtime=plan.runtime,
        )
    )
    spot.at("project").fits(ProjectManifest, name=plan.project)
    spot.fits(_Names, benchmark=plan.benchmark, budget_usd=plan.budget_usd)
    # A stored plan has null in place of NaN and infinity, and would read as another.
    finite = all(isfinite(box.resources.cpus or 0) for box in plan.sandboxes)
    spot.require(finite, "A sandbox's `cpus` is not a finite number.")
    _vet_environment(spot.at("environment"), plan.environment)
    _require_distinct(spot.at("verifiers"), (verifier.name for verifier in plan.verifiers))
    for index, verifier in enumerate(plan.verifiers):
        _vet_verifier(spot.at("verifiers", index), verifier)
    weighs = any(verifier.weight for verifier in plan.verifiers if verifier.gives_score)
    spot.at("verifiers").require(weighs, "None gives a score that has any weight.")
    _vet_cast(spot, plan)
    spot.problems.check()


def _require_distinct(spot: Spot, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        spot.require(count == 1, f"Two are named {quoted(name)}.")


def _vet_environment(spot: Spot, plan: EnvironmentPlan) -> None:
    spot.fits(_Names, name=plan.name)
    fields = written(plan, "max_concurrency", "on_reply")
    spot.fits(EnvironmentManifest, limits=dict(plan.limits), **fields)
    if plan.seats != (SOLE_SEAT,):
        spot.fits(Party, seats=[*plan.seats])
    _require_distinct(spot.at("apps"), names := [app.name for app in plan.apps])
    heard = not plan.on_reply or plan.on_reply.partition(".")[0] in names
    spot.at("on_reply").require(heard, "There is no such App.")
    for index, app in enumerate(plan.apps):
        vet_app(spot.at("apps", index), app)


def _vet_verifier(spot: Spot, plan: VerifierPlan) -> None:
    spot.fits(_VerifierName, name=plan.name)
    spot.fits(VerifierUse, name="any", weight=plan.weight)
    if plan.sandbox:
        code = ("check", "reward", "secrets", "model")
        spot.has_only(plan, "name", "weight", "sandbox", "max_seconds", *code)
        spot.fits(VerifierManifest, max_seconds=plan.max_seconds, **written(plan, *code))
        for entry in (plan.check, plan.reward):
            vet_entry(spot, entry)
        vet_sandbox(spot.at("sandbox"), plan.sandbox)
        return
    kinds = written(plan, "match", "judge", "human", "harbor")
    spot.has_only(plan, "name", "weight", *kinds, *(["model"] if plan.judge else []))
    spot.require(len(kinds) == 1, "Give one of match, judge, human, harbor and sandbox.")
    spot.require(plan.model or not plan.judge, "A judge has a model.")
    for kind in kinds.keys() & {"judge", "human"}:
        spot.fits(VerifierUse, **{kind: {"criteria": kinds[kind]}})


def _vet_cast(spot: Spot, plan: Plan) -> None:
    environment, players = plan.environment, {agent.name: agent for agent in plan.players}
    spot.at("agents").require(plan.agents, "A Job needs an Agent.")
    for role, agents in (("agents", plan.agents), ("assistants", plan.assistants)):
        _require_distinct(spot.at(role), (agent.name for agent in agents))
        for index, agent in enumerate(agents):
            vet_agent(spot.at(role, index), agent, environment)
    for seat, agent in plan.opponents.items():
        vet_agent(spot.at("opponents", seat), agent, environment)
    # Services and secrets know an Agent by its name.
    for agent in (*plan.agents, *plan.opponents.values()):
        spot.require(agent == players[agent.name], f"Two Agents are named {quoted(agent.name)}.")
    free = plan.opponents.keys() < {*environment.seats}
    spot.at("opponents").require(free, "They take seats of the party, and leave one free.")
    for index, assistant in enumerate(plan.assistants):
        spot.at("assistants", index).has_only(assistant, "name", "digest", "model")
    wanted = {user.model for user in plan.verifiers} | {environment.model}
    known = wanted - {None} == {assistant.name for assistant in plan.assistants}
    spot.at("assistants").require(known, "They are the models of the Environment and Verifiers.")
