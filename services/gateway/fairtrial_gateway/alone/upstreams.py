"""The providers that the environment names, and which of them a model's name stands for."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from yarl import URL

from fairtrial_formats.errors import InputError
from fairtrial_formats.plan import ModelPlan, Prices, Protocol
from fairtrial_formats.providers import PROVIDERS
from fairtrial_gateway.models import Model, Providers
from fairtrial_gateway.sellers import Seller, likely_seller, names_at
from fairtrial_protocols.dialects import RESPONSES, Dialect

_MAX_MODELS = 1000


@dataclass(frozen=True)
class Upstream:
    seller: Seller
    base_url: str
    key_name: str
    key: str | None = field(repr=False)

    def plan(self, name: str, protocol: Protocol, prices: Prices | None = None) -> ModelPlan:
        return ModelPlan(
            id=f"{self.seller}/{name}",
            provider=self.seller,
            name=name,
            protocol="messages" if self.seller == "anthropic" else protocol,
            base_url=self.base_url,
            key=self.key_name,
            prices=prices,
        )


def upstreams_in(environ: Mapping[str, str]) -> dict[str, Upstream]:
    found: dict[str, Upstream] = {}
    for seller in PROVIDERS.values():
        url_name = f"{seller.name.upper()}_BASE_URL"
        key, url = environ.get(seller.key, "").strip(), environ.get(url_name, "").strip()
        if url and not _is_http(url):
            raise InputError(f"{url_name} is not an http or https URL without credentials.")
        if key or url:
            base_url = url.rstrip("/") or seller.base_url
            found[seller.name] = Upstream(seller.name, base_url, seller.key, key or None)
    if not found:
        raise InputError(
            "The gateway has no provider. Set OPENAI_API_KEY or ANTHROPIC_API_KEY, or "
            "OPENAI_BASE_URL for a server of your own."
        )
    return found


def _is_http(text: str) -> bool:
    with suppress(ValueError):
        url = URL(text)
        return url.scheme in ("http", "https") and bool(url.host) and not url.user
    return False


class Routes:
    def __init__(
        self,
        upstreams: Mapping[str, Upstream],
        providers: Providers,
        prices: Mapping[str, Prices],
        responses: bool | None,
    ) -> None:
        self._upstreams, self._providers, self._prices = upstreams, providers, prices
        # Every compatible server has Chat Completions, and only some have Responses.
        own = "openai" in upstreams and upstreams["openai"].base_url == PROVIDERS["openai"].base_url
        self._responses = own if responses is None else responses
        self._models: dict[tuple[str, Protocol], asyncio.Task[Model]] = {}

    def full_name(self, name: str, dialect: Dialect) -> str:
        """`SELLER/NAME`. A router's own names, such as `anthropic/x`, go to it as they are."""
        seller, _, rest = name.partition("/")
        if rest and seller in self._upstreams:
            return name
        wanted = likely_seller(name, dialect)
        return f"{wanted if wanted in self._upstreams else next(iter(self._upstreams))}/{name}"

    async def model(self, full_name: str, dialect: Dialect) -> Model:
        protocol: Protocol = "responses" if dialect is RESPONSES and self._responses else "chat"
        if (task := self._models.get((full_name, protocol))) is None:
            if len(self._models) == _MAX_MODELS:
                del self._models[next(iter(self._models))]
            seller, _, name = full_name.partition("/")
            upstream = self._upstreams[seller]
            prices = self._prices.get(full_name) or self._prices.get(name)
            making = self._providers.model(upstream.plan(name, protocol, prices), upstream.key)
            task = self._models[full_name, protocol] = asyncio.create_task(making)
        return task.result() if task.done() else await asyncio.shield(task)

    async def listed(self) -> list[str]:
        """The models of each provider that lists its own."""
        names = []
        for upstream in self._upstreams.values():
            provider = self._providers.provider(upstream.plan("", "chat"), upstream.key)
            names += [f"{upstream.seller}/{name}" for name in await names_at(provider)]
        return names
