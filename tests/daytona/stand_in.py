"""As much of Daytona's API as the Runtime uses, on loopback. It has never been compared with the
service: its requests and replies are held to the models that the SDK generates from the API's
description. A machine is a set of namespaces on a copy of one root file system.
"""

import asyncio
import os
import secrets
import subprocess
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web
from daytona.v2._gen.api.models.create_image_request import CreateImageRequest
from daytona.v2._gen.api.models.create_sandbox_request import CreateSandboxRequest
from daytona.v2._gen.api.models.image import Image
from daytona.v2._gen.api.models.project_api_key_with_context import ProjectApiKeyWithContext
from daytona.v2._gen.api.models.sandbox import Sandbox
from daytona.v2._gen.api.models.sandbox_create_operation import SandboxCreateOperation
from daytona.v2._gen.api.models.sandbox_lifecycle_policy import SandboxLifecyclePolicy
from daytona.v2._gen.api.models.update_sandbox_lifecycle_policy_request import (
    UpdateSandboxLifecyclePolicyRequest,
)
from daytona.v2._gen.toolbox.models.create_process_request import CreateProcessRequest
from daytona.v2._gen.toolbox.models.process_dto import ProcessDto
from daytona.v2._gen.toolbox.models.process_logs_response import ProcessLogsResponse

from fairtrial_sandbox.streams import readable, writable
from tests.support.caps import outer_cap

AGENTS_TOKEN = "what-daytona-tells-its-own-agent"
_NOW = datetime(2026, 1, 1, tzinfo=UTC).isoformat()
_BOOT = """
mount -t tmpfs tmpfs /mnt; cd /mnt; mkdir upper work root
mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" overlay root; cd root
mount --rbind /dev dev; mount -t proc proc proc; pivot_root . mnt; cd /; umount -l /mnt
exec sh -c "$2"
"""


@dataclass
class Machine:
    asked: dict
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    received: bytearray = field(default_factory=bytearray)
    """Every header, body and keystroke that was sent to it."""
    process: subprocess.Popen | None = None
    terminal: int = -1
    expiry: asyncio.TimerHandle | None = None
    is_deleted: bool = False

    def expire_after(self, seconds):
        if self.expiry:
            self.expiry.cancel()
        self.expiry = asyncio.get_running_loop().call_later(seconds, self.delete)

    def delete(self):
        self.is_deleted = True
        if self.process:
            self.process.kill()
            self.process.wait()


async def _body(request, model):
    body = await request.json()
    assert body.keys() <= model.from_dict(body).to_dict().keys(), body
    return body


def _reply(model, **fields):
    return web.json_response(text=model.from_dict(fields).to_json())


def _refusal(kind, code, message):
    body = f'{{"code": "{code}", "message": "{message}", "status_code": {kind.status_code}}}'
    return kind(text=body, content_type="application/json")


class StandIn:
    def __init__(self, root, enter_cap):
        self.enter_cap = enter_cap
        self.root, self.key, self.url = root, f"dtn_{secrets.token_hex(16)}", ""
        self.machines = {}
        self.app = web.Application(middlewares=[self.admit])
        self.app.add_routes(
            [
                web.get("/api-keys/current", self.describe_key),
                web.post("/images", self.image),
                web.get("/images/img_1", self.image),
                web.post("/sandboxes", self.create),
                web.get("/sandboxes/{id}", self.describe),
                web.delete("/sandboxes/{id}", self.delete),
                web.patch("/sandboxes/{id}/lifecycle-policy", self.renew),
                web.post("/toolbox/{id}/processes", self.start),
                web.get("/toolbox/{id}/processes/one/logs", self.logs),
                web.get("/toolbox/{id}/processes/one/attach", self.attach),
            ]
        )

    @property
    def variables(self):
        return {"DAYTONA_API_KEY": self.key, "DAYTONA_V2_API_URL": self.url}

    def machine(self, request):
        machine = self.machines.get(request.match_info["id"])
        if not machine or machine.is_deleted:
            raise _refusal(web.HTTPNotFound, "NOT_FOUND", "no such sandbox")
        return machine

    @web.middleware
    async def admit(self, request, handler):
        token, shown = self.key, request.headers.get("Authorization")
        if request.path.startswith("/toolbox/"):
            machine = self.machine(request)
            machine.received += repr(request.raw_headers).encode() + await request.read()
            token = machine.token
        if shown != f"Bearer {token}":
            raise _refusal(web.HTTPUnauthorized, "UNAUTHORIZED", f"{shown} is not valid")
        return await handler(request)

    async def describe_key(self, request):
        names = dict.fromkeys(("id", "name", "project_id"), "test")
        context = dict.fromkeys(("org_id", "org_name", "project_name"), "test")
        fields = {"project_permissions": [], "sync_to_v0": False, "created_at": _NOW}
        return _reply(ProjectApiKeyWithContext, **names, **fields, context=context)

    async def image(self, request):
        if request.method == "POST":
            await _body(request, CreateImageRequest)
        flags = ("anonymous", "default", "deprecated", "format_outdated", "platform")
        fields = {"class": "linux", "origin": "registry", "retention": "permanent"}
        fields |= {"created_at": _NOW, "updated_at": _NOW, **dict.fromkeys(flags, False)}
        return _reply(Image, id="img_1", status="ready", format_version=2, **fields)

    async def create(self, request):
        asked = await _body(request, CreateSandboxRequest)
        assert asked["image"] == "img_1" and asked["lifecycle_policy"]["on_timeout"] == "delete"
        name, machine = f"sbx_{secrets.token_hex(8)}", Machine(asked)
        self.machines[name] = machine
        machine.expire_after(asked["lifecycle_policy"]["timeout_seconds"])
        fields = {"id": name, "name": name, "region_id": "here", "status": "running"}
        fields |= {"toolbox_proxy_url": f"{self.url}/toolbox", "wait_cap_seconds": 3}
        SandboxCreateOperation.from_dict(fields | {"access_token": machine.token})
        return web.json_response(fields | {"access_token": machine.token})

    async def describe(self, request):
        self.machine(request)
        name = request.match_info["id"]
        sizes = dict.fromkeys(("cores_max", "cpu", "disk_mib", "memory_mib"), 1)
        fields = {"class": "linux", "port_map": [], "region_id": "here", "status": "running"}
        return _reply(Sandbox, id=name, name=name, **sizes, **fields)

    async def delete(self, request):
        self.machine(request).delete()
        return web.Response(status=204)

    async def renew(self, request):
        asked = await _body(request, UpdateSandboxLifecyclePolicyRequest)
        self.machine(request).expire_after(asked["timeout_seconds"])
        policy = {"wake_on_request": False, "on_timeout": "delete", **asked}
        return _reply(SandboxLifecyclePolicy, id=request.match_info["id"], lifecycle_policy=policy)

    async def start(self, request):
        machine, asked = self.machine(request), await _body(request, CreateProcessRequest)
        assert (asked["kind"], asked["user"]) == ("pty", "root")
        machine.terminal, theirs = os.openpty()
        os.set_blocking(machine.terminal, False)
        command = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "sh", "-ec"]
        machine.process = subprocess.Popen(
            [*command, _BOOT, "boot", self.root, asked["shellCommand"]],
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
            env={"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "DAYTONA_TOKEN": AGENTS_TOKEN},
            start_new_session=True,
            preexec_fn=self.enter_cap,
        )
        os.close(theirs)
        fields = {"kind": "pty", "state": "running", "stdin": "open", "keepLogs": asked["keepLogs"]}
        return _reply(ProcessDto, id="one", truncatedHead=False, createdAt=_NOW, cwd="/", **fields)

    async def logs(self, request):
        return _reply(
            ProcessLogsResponse, eof=False, frames=[], nextCursor="0", truncatedHead=False
        )

    async def attach(self, request):
        machine, socket = self.machine(request), web.WebSocketResponse(compress=False)
        await socket.prepare(request)
        showing = asyncio.create_task(_show(machine.terminal, socket))
        with suppress(OSError):
            async for message in socket:
                machine.received += (typed := message.data)
                while typed:
                    await writable(machine.terminal)
                    with suppress(BlockingIOError):
                        typed = typed[os.write(machine.terminal, typed) :]
        showing.cancel()
        await asyncio.wait([showing])
        return socket


async def _show(terminal, socket):
    with suppress(OSError):
        while True:
            await readable(terminal)
            await socket.send_bytes(os.read(terminal, 1 << 16))
    await socket.close()


@contextmanager
def standing_in(root):
    with outer_cap() as enter, _serving(StandIn(root, enter)) as stand_in:
        yield stand_in


@contextmanager
def _serving(stand_in):
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(stand_in.app, shutdown_timeout=1)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    stand_in.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    serving = threading.Thread(target=loop.run_forever)
    serving.start()
    try:
        yield stand_in
    finally:
        loop.call_soon_threadsafe(loop.stop)
        serving.join()
        for machine in stand_in.machines.values():
            machine.delete()
        loop.run_until_complete(runner.cleanup())
        loop.close()
        for machine in stand_in.machines.values():
            with suppress(OSError):
                os.close(machine.terminal)
