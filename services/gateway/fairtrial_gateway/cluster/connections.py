"""Connections to providers that reach no private address without the operator's leave."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp.abc import ResolveResult
from aiohttp.helpers import is_ip_address
from aiohttp.resolver import ThreadedResolver
from yarl import URL

from fairtrial_formats.errors import Code, Fault, Forbidden
from fairtrial_formats.plan import ModelPlan
from fairtrial_gateway.connections import open_session
from fairtrial_gateway.models import Model, Providers
from fairtrial_sandbox.network import Leave
from fairtrial_wire.settings import Settings


class _Resolver(ThreadedResolver):
    """A name may lead elsewhere each time, and these are the addresses that are then used."""

    def __init__(self, leave: Leave) -> None:
        super().__init__()
        self._leave = leave

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        if admitted := [a for a in found if self._leave.admits(host, port, a["family"], a["host"])]:
            return admitted
        raise OSError(None, f"refused {Leave.refusal(host, port)}")


@dataclass(frozen=True)
class _GuardedProviders(Providers):
    leave: Leave

    async def model(self, plan: ModelPlan, key: str | None) -> Model:
        """An address that is written as one meets no resolver, so this is what guards it."""
        try:
            url = URL(plan.base_url or "")
            host, port = url.raw_host or "", url.port or 0
            await self.leave.require(f"The model {plan.id}", host, port)
            if is_ip_address(host):
                socket.getaddrinfo(host, port, flags=socket.AI_NUMERICHOST)
        except Forbidden as error:
            raise Fault(Code.BAD_INPUT, str(error)) from None
        except ValueError, OSError:
            raise Fault(Code.BAD_INPUT, f"The address of {plan.id} cannot be read.") from None
        return await super().model(plan, key)


@asynccontextmanager
async def guarded_providers(settings: Settings) -> AsyncIterator[Providers]:
    leave = Leave(settings.allow_private or ())
    async with open_session(_Resolver(leave)) as session:
        yield _GuardedProviders(session, settings.variables, settings.cache, leave)
