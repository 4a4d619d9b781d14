"""Resolves an Agent's Harness, under the Environment's policy."""

from fairtrial_formats.errors import InputError
from fairtrial_formats.plan import HarnessPlan
from fairtrial_project.environments import IMPLIED_CAPABILITIES, World
from fairtrial_project.manifests import AgentManifest, HarnessManifest
from fairtrial_project.packages import Hidden, Packages
from fairtrial_project.problems import Problem, advice, listed
from fairtrial_project.project import Opened, Project
from fairtrial_project.sandboxes import plan_sandbox

NATIVE = "native"


def resolve_harness(
    project: Project, agent: Opened[AgentManifest], world: World, hidden: Hidden, packages: Packages
) -> HarnessPlan:
    name = agent.manifest.harness
    if not world.policy.admits(name):
        allowed = f" It allows: {listed(world.policy.allow)}." if world.policy.allow else ""
        message = f"This denies the Harness {name}, which the Agent {agent.name} uses.{allowed}"
        raise InputError(world.place.say(message, ("harness_policy",)))
    if name == NATIVE:
        if NATIVE in project.names("Harness"):
            raise Problem(f"`{NATIVE}` is the built-in Harness. Rename harnesses/{NATIVE}.")
        if agent.manifest.artifacts:
            agent.refuse("The native Harness writes no files. Name a `harness`.", "artifacts")
        _check_grants(agent, (), needed=False)
        return HarnessPlan()
    if exposed := min(filter(hidden.owner_of, world.image_sources), default=None):
        message = (
            f"The Harness {name} runs on this image, which could take in {exposed.name}. "
            "Move the Dockerfile, with what it copies, to a folder of its own such as image/."
        )
        raise InputError(world.place.say(message, ("runtime", "dockerfile")))
    opened = project.open("Harness", name, HarnessManifest)
    if agent.manifest.model is None and name not in project.names("Harness"):
        agent.refuse(f"The {name} Harness needs a model, as in `model: openai/gpt-5`.", "model")
    return _custom(opened, agent, world, hidden, packages)


def _custom(
    opened: Opened[HarnessManifest],
    agent: Opened[AgentManifest],
    world: World,
    hidden: Hidden,
    packages: Packages,
) -> HarnessPlan:
    manifest, capabilities = opened.manifest, _capabilities(opened.manifest, world)
    denied = tuple(name for name in capabilities if not world.policy.capabilities.admits(name))
    if manifest.setup and "setup" in denied:
        opened.refuse(f"The harness_policy in {world.place.file} denies `setup`.", "setup")
    _check_grants(agent, manifest.secrets, needed="secrets" not in denied)
    sandbox = plan_sandbox(opened, manifest, (), world.machine, hidden, packages).plan
    granted = tuple(name for name in capabilities if name not in denied)
    home = _home(opened, world, granted) if manifest.workspace else None
    opened.problems.check()
    network = "none" if "network" in denied else manifest.network
    return HarnessPlan(
        name=opened.name,
        python=manifest.python,
        command=manifest.command,
        sandbox=sandbox.model_copy(update={"setup": manifest.setup, "network": network}),
        secrets=() if "secrets" in denied else manifest.secrets,
        artifacts=tuple(dict.fromkeys((*manifest.artifacts, *agent.manifest.artifacts))),
        granted=granted,
        denied=denied,
        workspace=home,
    )


def _home(opened: Opened[HarnessManifest], world: World, granted: tuple[str, ...]) -> str | None:
    """The workspace that the Harness works in, if the Environment has one."""
    if not (found := world.plan.workspaces) or "workspace" not in granted:
        return None
    if len(found) > 1 or len(world.plan.seats) > 1:
        message = f"This needs one workspace and one seat, and {world.plan.name} has more."
        opened.refuse(message, "workspace")
    for key in (key for key in granted if key in ("network", "secrets")):
        opened.refuse(f"Inside a workspace, a Harness can have no `{key}` of its own.", key)
    return found[0].name


def _capabilities(manifest: HarnessManifest, world: World) -> list[str]:
    implied = (
        key for key in IMPLIED_CAPABILITIES if getattr(manifest, key) not in ("none", (), False)
    )
    unused = set() if world.plan.workspaces else {"workspace"}
    return sorted({*manifest.capabilities, *implied} - unused)


def _check_grants(agent: Opened[AgentManifest], declared: tuple[str, ...], *, needed: bool) -> None:
    harness, granted = agent.manifest.harness, agent.manifest.secrets
    for index, name in enumerate(granted):
        if name not in declared:
            hint = advice(name, declared) if declared else "It declares no secrets."
            agent.refuse(f"The Harness {harness} does not declare {name}. {hint}", "secrets", index)
    if needed and (lacking := [name for name in declared if name not in granted]):
        agent.refuse(
            f"The Harness {harness} declares {listed(lacking)}, which this Agent does not grant. "
            "If you trust the Harness with that, list it under `secrets` here.",
            "secrets" if granted else "harness",
        )
