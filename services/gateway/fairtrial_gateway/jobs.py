"""What the executions of one Job share: its Agents' models, its limits and its budget."""

import asyncio
from collections.abc import Container, Sequence
from dataclasses import dataclass

from fairtrial_evidence.store import Store
from fairtrial_formats.errors import Code, Fault
from fairtrial_formats.plan import AgentPlan, Limits, ModelPlan
from fairtrial_gateway.budget import Budget
from fairtrial_gateway.capture import Capture, untrainable
from fairtrial_gateway.models import Model, Providers
from fairtrial_gateway.provider import Provider, real_keys
from fairtrial_gateway.replay import Replay
from fairtrial_trust.redaction import Redactor
from fairtrial_wire.node import Node


@dataclass(frozen=True)
class Player:
    plan: AgentPlan
    models: dict[str, Model]
    """By id, and by the provider's name."""


@dataclass(frozen=True)
class Job:
    players: dict[str, Player]
    limits: Limits
    budget: Budget | None
    redactor: Redactor
    assisting: bool = False
    """Whether its players are judges and simulated users."""

    def with_assistants(self, assistants: Job) -> Job:
        """They draw on this Job's budget, and their records hide what this one's do."""
        redactor = self.redactor | assistants.redactor
        return Job(assistants.players, assistants.limits, self.budget, redactor, assisting=True)

    async def outage(self) -> str | None:
        """What the first provider that is down said."""
        models = (model for player in self.players.values() for model in player.models.values())
        for source in dict.fromkeys(model.source for model in models):
            failure = await source.probe() if isinstance(source, Provider) else None
            if failure and failure.kind.may_pass:
                return f"{failure.problem.status}: {failure.problem.message}"
        return None


async def prepare_job(
    node: Node,
    providers: Providers,
    job: str,
    agents: Sequence[AgentPlan],
    limits: Limits,
    budget: Budget | None,
    *,
    trained: Container[str] = (),
) -> Job:
    store = Store(node.settings.store)
    secrets: list[dict[str, str]] = []
    players = {}
    for agent in agents:
        keys = {}
        if any(plan.key for plan in agent.models):
            keys = await node.fetch_secrets(job, f"models:{agent.name}")
        if agent.harness.secrets:
            secrets.append(await node.fetch_secrets(job, f"harness:{agent.name}"))
        keys = {name: key.strip() for name, key in keys.items()}
        secrets.append(real_keys(keys))
        models = [await _model(plan, keys, providers, store) for plan in agent.models]
        if budget or limits.max_cost_usd is not None:
            _require_prices(agent, models)
        if agent.name in trained and agent.model:
            await _capture_tokens(models[0])
        by_name = {model.plan.name: model for model in reversed(models)}
        players[agent.name] = Player(agent, by_name | {model.plan.id: model for model in models})
    return Job(players, limits, budget, Redactor(*secrets))


async def _model(
    plan: ModelPlan, keys: dict[str, str], providers: Providers, store: Store
) -> Model:
    if (digest := plan.replay) is None:
        return await providers.model(plan, keys[plan.key] if plan.key else None)
    return Model(plan, await asyncio.to_thread(lambda: Replay(plan, store.checked_package(digest))))


async def _capture_tokens(model: Model) -> None:
    if not isinstance(model.source, Provider):
        raise untrainable(model.plan.id, "it is replayed")
    if model.plan.protocol != "chat":
        raise untrainable(
            model.plan.id, f"the {model.plan.protocol} protocol has no place for them"
        )
    model.capture = Capture(model.source)
    await model.capture.check()


def _require_prices(agent: AgentPlan, models: Sequence[Model]) -> None:
    for model in models:
        if model.tariff is None and model.plan.replay is None:
            raise Fault(
                Code.BAD_INPUT,
                f"A cap on money cannot be kept, because {model.plan.id} has no known price. "
                f"Give the Agent {agent.name!r} `prices` (`input` and `output`, in US dollars "
                "for a million tokens), or remove the cap.",
            )
