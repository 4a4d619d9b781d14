"""A service's end of one workspace. Nothing that comes back is trusted."""

import asyncio
from base64 import b64decode
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from fairtrial_evidence.store import Store
from fairtrial_formats.controls import Controls
from fairtrial_formats.document import Document
from fairtrial_formats.package import MAIN, files_under
from fairtrial_formats.plan import AppPlan
from fairtrial_formats.values import dumps, loads
from fairtrial_formats.workspaces import FOLDERS_FILE, Tree
from fairtrial_sandbox.channel import MAX_MESSAGE_BYTES
from fairtrial_sandbox.interface import Ended, Sandbox

MAX_FILE_BYTES = 16 << 20
_ANSWER_SECONDS = 120
_BATCH_BYTES = 32 << 20


class Lost(Exception):
    """The workspace is gone. The message is a phrase, such as `died: it used too much memory`."""


class Refused(Exception):
    """It could not do that, and is otherwise well."""


class Ran(Document):
    status: int | None
    """None if it did not end by itself."""
    ending: str | None
    """`timed out` or `stopped`."""
    stdout: str
    stderr: str = ""


class Facts(NamedTuple):
    folder: str
    scratch: str
    python: list[str]
    """A command, whose last word is the beginning of a script."""
    image: dict[str, Any] | None
    """How a writable image expects to be started."""


class Workspace:
    facts: Facts

    def __init__(self, sandbox: Sandbox, controls: Controls, app: AppPlan, store: Store) -> None:
        assert app.workspace
        self.sandbox, self.controls, self.plan = sandbox, controls, app.workspace
        self._has_libraries = bool(app.sandbox.requirements or app.sandbox.setup)
        self._store, self._numbers = store, count()
        self._waiting: dict[int, asyncio.Future[dict[str, Any]]] = {}

    @asynccontextmanager
    async def listening(self) -> AsyncIterator["Workspace"]:
        self._listener = asyncio.create_task(self._listen())
        try:
            yield self
        finally:
            self._listener.cancel()
            await asyncio.wait([self._listener])

    async def enter(self) -> None:
        # The working folder is what is kept, and a whole image could not be.
        instead = "/" if self.plan.harbor else "/workspace"
        reply = await self._ask("enter", folder=self.plan.folder, instead_of_root=instead)
        self.facts = Facts(**reply)

    async def run(self, command: str | Sequence[str], seconds: float, **options: Any) -> Ran:
        """By default as the workspace's user, with both streams in `stdout`."""
        how: dict[str, Any] = {
            "user": self.plan.user,
            "variables": {},
            "libraries": self._has_libraries,
        }
        how |= {"stdin": "", "max_bytes": self.plan.max_output, "merged": True, "service": False}
        return Ran(**await self._ask("run", command=command, seconds=seconds, **how | options))

    async def stop(self, *, everything: bool) -> None:
        await self._ask("stop", everything=everything)

    async def read(self, path: str, user: str | None = None) -> bytes:
        user = user or self.plan.user
        reply = await self._ask("read", path=path, max_bytes=MAX_FILE_BYTES, user=user)
        return b64decode(reply["content"])

    async def write(self, path: str, text: str) -> None:
        await self._ask("write", path=path, text=text, user=self.plan.user)

    async def pack(self) -> dict[str, Any]:
        """What the plan keeps, as the value of a `Tree`."""
        reply = await self._ask("pack", keep=self.plan.keep, exclude=self.plan.exclude)
        return dict(reply["tree"])

    async def empty(
        self, roots: Sequence[str], exclude: Sequence[str] = (), left_out: Sequence[str] = ()
    ) -> None:
        await self._ask("empty", roots=roots, exclude=exclude, left_out=left_out)

    async def unpack(self, tree: Tree, under: str = ".", user: str | None = None) -> None:
        await self._ask("unpack", tree=tree, under=under, user=user or self.plan.user)

    async def unpack_package(
        self, digest: str, under: str = ".", user: str | None = None, runs: str = ""
    ) -> None:
        """`runs` names a file that is to be executable, however it was saved."""
        package = await asyncio.to_thread(self._store.checked_package, digest)
        pending = dict(files_under(package / MAIN))
        folders = loads((package / FOLDERS_FILE).read_bytes())

        def next_batch() -> Tree:
            contents, modes, size = {}, {}, 0
            while pending and size < _BATCH_BYTES:
                path, file = pending.popitem()
                if (source := Path(str(file.source))).stat().st_size > MAX_MESSAGE_BYTES * 3 // 4:
                    raise Refused(f"{path} is too large to be sent. Put it in the image")
                contents[path] = source.read_bytes()
                modes[path] = 0o755 if file.executable or path == runs else 0o644
                size += len(contents[path])
            return Tree.of(contents, modes=modes, folders=[] if pending else folders)

        await self.unpack(await asyncio.to_thread(next_batch), under, user=user)
        while pending:
            await self.unpack(await asyncio.to_thread(next_batch), under, user=user)

    async def _ask(self, operation: str, **details: Any) -> dict[str, Any]:
        number, seconds = next(self._numbers), details.get("seconds", 0) + _ANSWER_SECONDS
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(seconds):
                await self.sandbox.send(dumps({"id": number, "do": operation, **details}))
                await asyncio.wait([answer, self._listener], return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                raise Ended
        except Ended:
            raise Lost(f"died: {(await self.sandbox.kill()).cause}") from None
        except TimeoutError:
            await self.sandbox.kill()
            raise Lost(f"did not answer within {seconds:g} seconds") from None
        finally:
            del self._waiting[number]
        reply: dict[str, Any] = answer.result()
        if "refused" in reply:
            raise Refused(reply["refused"])
        return reply

    async def _listen(self) -> None:
        try:
            while True:
                reply = loads(await self.sandbox.receive())
                if answer := self._waiting.get(reply.pop("id")):
                    answer.set_result(reply)
        except (Ended, ValueError):
            return
