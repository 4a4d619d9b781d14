"""Agents, with their Harnesses and their models."""

from fairtrial_formats.plan import (
    SCRIPTED_AGENTS,
    AgentPlan,
    EnvironmentPlan,
    HarnessPlan,
    ModelPlan,
)
from fairtrial_formats.providers import plain_url
from fairtrial_project.fields import Manifest, Name, Variable
from fairtrial_project.harnesses import NATIVE
from fairtrial_project.manifests import AgentManifest, HarnessManifest, ModelPrices
from fairtrial_project.models import THE_HARNESS_SETS, reach_model
from fairtrial_project.problems import quoted
from fairtrial_project.vetting.apps import vet_entry, vet_sandbox
from fairtrial_project.vetting.spots import Spot, written

_LONGEST_NAME = 401
"""That of HARNESS+MODEL."""


class _Names(Manifest):
    name: Name | None = None
    key: Variable | None = None


def vet_agent(spot: Spot, agent: AgentPlan, environment: EnvironmentPlan) -> None:
    named = 0 < len(agent.name) <= _LONGEST_NAME and agent.name.isprintable()
    spot.at("name").require(named, f"A name is 1 to {_LONGEST_NAME} characters on one line.")
    _vet_harness(spot.at("harness"), agent.harness, environment)
    is_loop = agent.harness.sandbox is None and agent.harness.name == NATIVE
    spot.require(agent.model or not is_loop, "The native Harness needs a model.")
    if agent.model:
        _vet_model(spot.at("model"), agent.model)
    for index, model in enumerate(agent.extra_models):
        _vet_model(spot.at("extra_models", index), model)
    ids = {model.id for model in agent.models}
    spot.require(len(ids) == len(agent.models), "It has one model twice.")
    keys = {model.key for model in agent.models}
    spot.require(keys.isdisjoint(agent.harness.secrets), "A model's key stays in the gateway.")


def _vet_harness(spot: Spot, harness: HarnessPlan, environment: EnvironmentPlan) -> None:
    if (sandbox := harness.sandbox) is None:
        spot.has_only(harness, "name")
        known = harness.name in (NATIVE, *SCRIPTED_AGENTS)
        spot.require(known, f"{quoted(harness.name)} is not built in, so it needs a sandbox.")
        return
    spot.fits(_Names, name=harness.name)
    fields = written(harness, "python", "command", "secrets", "artifacts")
    spot.fits(HarnessManifest, workspace=harness.workspace is not None, **fields)
    vet_entry(spot, harness.python)
    vet_sandbox(spot.at("sandbox"), sandbox)
    if harness.workspace is not None:
        alone = [app.name for app in environment.workspaces] == [harness.workspace]
        spot.at("workspace").require(
            alone and len(environment.seats) == 1, "This needs that one workspace, and one seat."
        )
        bare = sandbox.network == "none" and not harness.secrets
        spot.require(bare, "Inside a workspace, a Harness has no network or secrets of its own.")


def _vet_model(spot: Spot, model: ModelPlan) -> None:
    spot.fits(_Names, key=model.key)
    if model.prices:
        spot.at("prices").fits(ModelPrices, **dict(model.prices))
    for name in model.parameters.keys() & THE_HARNESS_SETS:
        spot.at("parameters", name).require(False, "This is for the Harness to set.")
    try:
        url = plain_url(model.base_url or "") if model.replay is None else ""
    except ValueError as error:
        spot.at("base_url").require(False, str(error))
        return
    manifest = AgentManifest.model_construct(
        endpoint=url if model.provider == "endpoint" and url else None,
        endpoint_key=model.key,
        keep_prefix=model.name == model.id,
    )
    settings = {f"{model.provider.upper()}_BASE_URL": url}
    with spot.noting():
        recording = model.replay or f"sha256:{0:064}"
        meant = reach_model(model.id, manifest, model.protocol, settings, lambda _: recording)
        for name in ModelPlan.model_fields.keys() - {"parameters", "prices"}:
            same = getattr(model, name) == getattr(meant, name)
            spot.at(name).require(same, f"For this id, it is {quoted(getattr(meant, name))}.")
