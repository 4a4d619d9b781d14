"""PostgreSQL, for callers that must ride out its restart."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from math import inf
from typing import Any, cast

import asyncpg

from fairtrial_cluster.config import Config
from fairtrial_formats.errors import FairtrialError, InputError, Unreachable
from fairtrial_wire import telemetry

type Connection = asyncpg.Connection[asyncpg.Record]
type Row = asyncpg.Record

_CONNECTIONS = 8
_SECONDS_FOR_A_STATEMENT = 120
_NEVER = timedelta(days=3650)
_REFUSALS = (asyncpg.InvalidAuthorizationSpecificationError, asyncpg.InvalidCatalogNameError)
_PASSING = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.TransactionRollbackError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.IdleInTransactionSessionTimeoutError,
)


class Database:
    """What fails for a lost connection is done again, though it may have been committed.

    So each piece of work must be safe to do twice.
    """

    def __init__(self, pool: asyncpg.Pool[Row], patience: float) -> None:
        self._pool, self._patience = pool, patience
        self._last_failure = time.monotonic()
        """When it last did not answer; at first, when this process began to use it."""

    def silence(self, seconds: float, stalled: float = -inf) -> timedelta:
        """The silence after which another process counts as lost.

        While the database was away, all were silent, so each gets that long to speak again.
        `stalled` is when this process last knew of such a gap in another way.
        """
        steady = time.monotonic() - max(stalled, self._last_failure) > seconds
        return timedelta(seconds=seconds) if steady else _NEVER

    async def transact[Result](self, work: Callable[[Connection], Awaitable[Result]]) -> Result:
        async def whole(connection: Connection) -> Result:
            async with connection.transaction():
                return await work(connection)

        return await self.run(whole)

    async def rows(self, query: str, *values: Any) -> list[Row]:
        return await self.run(lambda connection: connection.fetch(query, *values))

    async def row(self, query: str, *values: Any) -> Row | None:
        return await self.run(lambda connection: connection.fetchrow(query, *values))

    async def run[Result](self, work: Callable[[Connection], Awaitable[Result]]) -> Result:
        """Outside any transaction."""
        deadline, pause = time.monotonic() + self._patience, 0.05
        while True:
            try:
                async with self._pool.acquire() as connection:
                    return await work(cast(Connection, connection))
            except (asyncpg.DataError, UnicodeEncodeError) as error:
                raise InputError(f"A value cannot be stored or looked up: {error}.") from None
            except _PASSING as error:
                if isinstance(error, ValueError):
                    raise
                self._last_failure = time.monotonic()
                if pause == 0.05:
                    telemetry.log().warning("the database does not answer", reason=repr(error))
                if self._last_failure > deadline:
                    raise Unreachable("The cluster's database does not answer.") from None
            await asyncio.sleep(pause := min(2 * pause, 1))


async def _unchanged(_: object) -> None:
    """No session state is set, so a connection goes back to the pool without a round trip."""


async def _connect(*arguments: Any, **options: Any) -> Connection:
    try:
        return cast(Connection, await asyncpg.connect(*arguments, **options))
    except OSError:
        raise
    except ValueError:
        # Its own message may quote a part of the password.
        raise InputError(
            "FAIRTRIAL_DATABASE_URL cannot be read. Give postgresql://USER@HOST:PORT/DATABASE, "
            "with any password percent-encoded or in PGPASSWORD."
        ) from None


@asynccontextmanager
async def open_database(config: Config, patience: float = 30) -> AsyncIterator[Database]:
    pool = await asyncpg.create_pool(
        config.required("database_url"),
        min_size=0,
        max_size=_CONNECTIONS,
        timeout=10,
        command_timeout=_SECONDS_FOR_A_STATEMENT,
        connect=_connect,
        reset=_unchanged,
        server_settings={
            # A process that hangs inside a transaction must not keep its locks.
            "idle_in_transaction_session_timeout": f"{config.lease_seconds:.0f}s",
            # The queue goes from empty to a million rows at once, under plans that are cached.
            "enable_seqscan": "off",
            "jit": "off",
        },
    )
    try:
        yield Database(pool, patience)
    except _REFUSALS as error:
        raise FairtrialError(
            f"PostgreSQL refused: {error}. Check FAIRTRIAL_DATABASE_URL and PGPASSWORD."
        ) from None
    except asyncpg.UndefinedTableError as error:
        raise FairtrialError(f"PostgreSQL says: {error}. Run `fairtrial admin migrate`.") from None
    finally:
        pool.terminate()
