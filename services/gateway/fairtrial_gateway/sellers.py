"""Which provider a model's bare name stands for, and which models a provider has."""

import asyncio
from contextlib import suppress
from typing import Literal

from fairtrial_gateway.failures import Failure
from fairtrial_gateway.provider import Provider
from fairtrial_protocols.dialects import MESSAGES, Dialect
from fairtrial_protocols.shape import Malformed, checking_shape

Seller = Literal["openai", "anthropic"]
_LISTING_SECONDS = 10


def likely_seller(name: str, dialect: Dialect) -> Seller:
    claude = name.startswith("claude") or (dialect is MESSAGES and not name.startswith("gpt"))
    return "anthropic" if claude else "openai"


async def names_at(provider: Provider) -> list[str]:
    """Its models, if it lists them."""
    with suppress(Failure, Malformed, TimeoutError), checking_shape():
        async with asyncio.timeout(_LISTING_SECONDS):
            listing = await provider.fetch("models")
        return [str(each["id"]) for each in listing.body["data"]]
    return []
