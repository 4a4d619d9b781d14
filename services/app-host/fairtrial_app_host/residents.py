"""A command Harness that works inside a workspace."""

import asyncio

from fairtrial_formats.errors import Code, Fault
from fairtrial_formats.plan import HarnessPlan, SandboxPlan
from fairtrial_formats.values import dumps, loads
from fairtrial_runner.templates import harness_arguments
from fairtrial_runner.workspace.client import Lost, Ran, Refused, Workspace
from fairtrial_sandbox.interface import NotCollected

_START = "from fairtrial_runner.workspace.resident import main; main()"
_OUTPUT_BYTES = 16 << 20
_ARTIFACT_BYTES, _ALL_ARTIFACTS_BYTES = 64 << 20, 192 << 20
_LOAD_SECONDS, _PLAY_SECONDS = 300, 2_000_000
"""The orchestrator keeps the clock of play."""


def with_room_for(harness: HarnessPlan, workspace: SandboxPlan) -> SandboxPlan:
    assert harness.sandbox
    brought = harness.sandbox
    return workspace.model_copy(
        update={
            "package": brought.package,
            "requirements": (*workspace.requirements, *brought.requirements),
            "setup": (*workspace.setup, *brought.setup),
        }
    )


class Resident:
    def __init__(
        self, workspace: Workspace, plan: HarnessPlan, kind: str, loadable: set[str]
    ) -> None:
        """`loadable` holds each `kind` of sandbox in which a Harness has been seen to load."""
        self._workspace, self._plan, self._kind, self._loadable = workspace, plan, kind, loadable
        self._playing = asyncio.Lock()
        self._is_dismissed = False
        self.cause, self.log = "it was stopped", b""

    async def require_loadable(self) -> None:
        """A Harness that cannot start would otherwise be graded, and read as a weak Agent."""
        if self._kind not in self._loadable:
            ran = await self._run(b"", _LOAD_SECONDS)
            if problem := loads(ran.stdout) if ran.status == 0 else ran.stderr or "It hung.":
                per_task = self._workspace.plan.per_task
                message = f"Harness {self._plan.name} cannot be loaded in the workspace.\n{problem}"
                raise Fault(Code.SANDBOX_FAILED if per_task else Code.HARNESS_BROKEN, message)
            self._loadable.add(self._kind)

    async def play(self, briefings: bytes) -> list[bytes]:
        """Its messages, once it has ended. The seal tells of a workspace that was lost."""
        async with self._playing:
            if self._is_dismissed:
                return []
            try:
                ran = await self._run(briefings, _PLAY_SECONDS)
            except (Lost, Refused) as error:
                self.cause = f"its workspace {error}"
                return []
            self.log = ran.stderr.encode()
            if ran.status is not None:
                self.cause = f"it exited with status {ran.status}"
            return ran.stdout.encode().splitlines()

    def dismiss(self) -> None:
        """It does not start after this."""
        self._is_dismissed = True

    async def collect(self) -> tuple[dict[str, bytes], dict[str, str]]:
        """Its declared files, and why each of the others was not collected."""
        found, refusals, room = {}, {}, _ALL_ARTIFACTS_BYTES
        async with self._playing:
            for path in self._plan.artifacts:
                try:
                    most = min(room, _ARTIFACT_BYTES)
                    found[path] = await self._workspace.sandbox.get(path, most)
                    room -= len(found[path])
                except NotCollected as error:
                    refusals[path] = str(error)
        return found, refusals

    async def _run(self, message: bytes, seconds: float) -> Ran:
        facts = self._workspace.facts
        *python, imports = facts.python
        return await self._workspace.run(
            [*python, imports + _START],
            seconds,
            stdin=(dumps(harness_arguments(self._plan)) + b"\n" + message).decode(),
            variables={
                "FAIRTRIAL_WORKSPACE": facts.folder,
                "FAIRTRIAL_SCRATCH": facts.scratch,
            },
            libraries=True,
            merged=False,
            max_bytes=_OUTPUT_BYTES,
        )
