"""The S3-compatible store. An object is named by its content, and is never changed or removed."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from pathlib import Path

from obstore.exceptions import BaseError, GenericError
from obstore.store import from_url

from fairtrial_cluster.config import Config
from fairtrial_formats.document import digest_of
from fairtrial_formats.errors import Code, Fault, InputError, Unreachable
from fairtrial_wire import telemetry

_AT_ONCE = 32


def evidence_key(project: str, job: str, digest: str) -> str:
    return f"projects/{project}/jobs/{job}/{digest.removeprefix('sha256:')}"


def package_key(project: str, digest: str) -> str:
    return f"projects/{project}/packages/{digest.removeprefix('sha256:')}.zip"


class Objects:
    def __init__(self, config: Config, patience: float = 30) -> None:
        retries = {"max_retries": 2, "retry_timeout": timedelta(seconds=10)}
        url = config.required("store_url")
        try:
            self._store = from_url(url, retry_config=retries)  # type: ignore[call-overload]
        except (ValueError, BaseError) as error:
            # What stands before an @ may be a password, and the error may quote the whole URL.
            _, at, place = url.rpartition("@")
            reason = "it is no store's URL" if at else str(error).partition("\n")[0]
            raise InputError(
                f"Cannot open the store {place}: {reason}. Give s3://BUCKET/PREFIX, and check the "
                "AWS_ variables."
            ) from None
        self._patience, self._turns = patience, asyncio.Semaphore(_AT_ONCE)

    async def put(self, key: str, content: bytes | Path) -> None:
        await self._patiently(key, lambda: self._store.put_async(key, content))

    async def download(self, key: str, path: Path) -> None:
        async def copy() -> None:
            with path.open("wb") as file:
                async for chunk in await self._store.get_async(key):
                    file.write(chunk)

        await self._patiently(key, copy)

    async def keys(self, folder: str | None = None) -> list[str]:
        async def read() -> list[str]:
            return [each["path"] async for page in self._store.list(folder) for each in page]

        return await self._patiently(folder or "a listing", read)

    async def keep(self, project: str, job: str, content: bytes) -> str:
        """Store a piece of a Job's evidence. Returns its digest."""
        await self.put(evidence_key(project, job, digest := digest_of(content)), content)
        return digest

    async def kept(self, project: str, job: str, digest: str) -> bytes:
        key = evidence_key(project, job, digest)

        async def read() -> bytes:
            return bytes(await (await self._store.get_async(key)).bytes_async())

        if digest_of(content := await self._patiently(key, read)) != digest:
            raise Fault(Code.STORAGE_FAILED, f"The stored object {key} has changed.")
        return content

    async def _patiently[Result](self, key: str, work: Callable[[], Awaitable[Result]]) -> Result:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                async with self._turns:
                    return await work()
            except GenericError as error:
                telemetry.log().warning("the object store does not answer", reason=str(error))
                if time.monotonic() > deadline:
                    raise Unreachable("The cluster's object store does not answer.") from None
            except (BaseError, FileNotFoundError) as error:
                telemetry.log().error("the object store refused", key=key, reason=str(error))
                raise Fault(Code.STORAGE_FAILED, f"The object store refused {key}.") from None
            await asyncio.sleep(1)
