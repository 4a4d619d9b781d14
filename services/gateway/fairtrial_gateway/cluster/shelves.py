"""An account's model list, made ready to call with the account's own keys."""

import asyncio
from collections.abc import Mapping

from fairtrial_cluster.policy import ModelList, ModelRule
from fairtrial_formats.errors import Fault
from fairtrial_formats.plan import ModelPlan, Protocol
from fairtrial_formats.providers import PROVIDERS
from fairtrial_gateway.models import Model, Providers
from fairtrial_gateway.provider import Provider
from fairtrial_gateway.refusal import Refusal, refuse
from fairtrial_gateway.sellers import likely_seller, names_at
from fairtrial_project.problems import listed
from fairtrial_protocols.dialects import RESPONSES, Dialect

_MAX_MODELS = 1000


def _plan(rule: ModelRule, model: str, *, responses: bool = False) -> ModelPlan:
    prefix, _, rest = model.partition("/")
    seller = PROVIDERS.get(prefix) if rest else None
    protocol: Protocol = seller.protocols[0] if seller else "chat"
    # Every compatible server has Chat Completions, and only some have Responses.
    if responses and rule.address == PROVIDERS["openai"].base_url:
        protocol = "responses"
    return ModelPlan(
        id=model,
        provider=seller.name if seller else "endpoint",
        name=rest if seller else model,
        protocol=protocol,
        base_url=rule.address,
        key=rule.key,
        prices=rule.prices,
    )


class Shelf:
    def __init__(self, models: ModelList, keys: Mapping[str, str], providers: Providers) -> None:
        self.models, self._keys, self._providers = models, keys, providers
        self._ready: dict[tuple[str, Protocol], Model] = {}

    async def model(self, name: str, dialect: Dialect) -> Model:
        """A client may leave out `openai/` or `anthropic/`."""
        ids = [name]
        if name.partition("/")[0] not in PROVIDERS:
            ids += [f"{seller}/{name}" for seller in (likely_seller(name, dialect), *PROVIDERS)]
        for model in ids if name.isprintable() else ():
            if rule := self.models.rule_named(model):
                return await self._model(_plan(rule, model, responses=dialect is RESPONSES))
        allowed = listed(rule.model for rule in self.models.rules) or "nothing"
        message = f"{name!r} is not on the account's model list, which has: {allowed}."
        raise refuse(403, "model_not_allowed", message)

    async def catalogue(self) -> list[str]:
        """For a pattern, its provider is asked."""
        rules = self.models.rules
        patterns = {(r.address, r.model.partition("/")[0]): r for r in rules if "*" in r.model}
        found = await asyncio.gather(*map(self._offered, patterns.values()))
        offered = (name for names in found for name in names if self.models.rule_named(name))
        return sorted({*offered, *(rule.model for rule in rules if "*" not in rule.model)})

    async def _offered(self, rule: ModelRule) -> list[str]:
        try:
            model = await self._model(plan := _plan(rule, rule.model))
        except Refusal:
            return []
        assert isinstance(model.source, Provider)
        prefix = plan.id.removesuffix(plan.name)
        return [prefix + name for name in await names_at(model.source)]

    async def _model(self, plan: ModelPlan) -> Model:
        if model := self._ready.get((plan.id, plan.protocol)):
            return model
        if plan.key and plan.key not in self._keys:
            message = f"{plan.id} needs the account's secret {plan.key}, which has no value."
            raise refuse(403, "no_provider_key", message)
        try:
            model = await self._providers.model(plan, self._keys[plan.key] if plan.key else None)
        except Fault as fault:
            raise refuse(403, "model_not_allowed", fault.message) from None
        if len(self._ready) >= _MAX_MODELS:
            del self._ready[next(iter(self._ready))]
        return self._ready.setdefault((plan.id, plan.protocol), model)
