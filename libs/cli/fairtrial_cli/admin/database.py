"""The cluster's database, for a command."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairtrial_cluster.database import Database


def with_database[Result](
    work: Callable[[Database], Awaitable[Result]], patience: float = 10
) -> Result:
    import asyncio

    from fairtrial_cluster.config import read_config
    from fairtrial_cluster.database import open_database

    async def run() -> Result:
        async with open_database(read_config(), patience) as database:
            return await work(database)

    return asyncio.run(run())
