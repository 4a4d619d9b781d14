"""Runs one process of a cluster, until it is signalled."""

import asyncio
import gc
import os
import signal
import sys
from importlib import import_module
from math import inf
from typing import Any

import uvloop

from fairtrial_cluster.config import WORKER_PATIENCE, Config, read_config
from fairtrial_cluster.keys import expiries, identity_of, tls_in
from fairtrial_formats.errors import FairtrialError
from fairtrial_formats.signed import Role
from fairtrial_launcher.health import refuse_expired, reporting_health
from fairtrial_launcher.pod import COMPANIONS, accompanied, accompany
from fairtrial_wire import telemetry
from fairtrial_wire.node import Node
from fairtrial_wire.process import fit_for_serving
from fairtrial_wire.settings import Settings
from fairtrial_wire.variables import machine_settings

_PROCESSES: dict[str, tuple[Role | None, str]] = {
    "api": ("orchestrator", "fairtrial_orchestrator.api.main"),
    "secrets": ("secrets", "fairtrial_secrets.cluster"),
    "web": (None, "fairtrial_web.cluster.main"),
    "endpoint": ("gateway", "fairtrial_gateway.cluster.endpoint"),
    "runner": ("orchestrator", "fairtrial_orchestrator.worker.main"),
    "app-host": ("app-host", "fairtrial_app_host.main"),
    "gateway": ("gateway", "fairtrial_gateway.cluster.main"),
    "verifier": ("verifier", "fairtrial_verifier.main"),
    "native": (None, "fairtrial_runner.native_host"),
}
"""The key that each holds, and the module that wires it."""
_AS_ON_A_LAPTOP = ("app-host", "verifier", "native")
_STOPS = (signal.SIGINT, signal.SIGTERM)


def _settings(config: Config, role: Role | None, *, in_worker: bool) -> Settings:
    sockets = config.work / "sockets"
    sockets.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Settings(
        store=config.work / "project" / "store",
        home=config.keys,
        cache=config.work / "cache",
        sockets=sockets,
        variables=machine_settings().get(role or "", {}),
        trust="cluster_attested",
        elsewhere={"secrets": config.required("secrets_address")} if role else {},
        patience=WORKER_PATIENCE if in_worker else Settings.patience,
        tls=tls_in(config.keys),
        allow_private=config.allow_private,
    )


async def _until_migrated(config: Config) -> None:
    from fairtrial_cluster.database import open_database
    from fairtrial_cluster.schema import until_migrated

    async with open_database(config, patience=inf) as database:
        await until_migrated(database)


async def _serve(name: str, config: Config) -> None:
    role, module = _PROCESSES[name]
    wiring, leaving = import_module(module), asyncio.Event()
    settings = _settings(config, role, in_worker=name in ("runner", *COMPANIONS))
    given: Any = Node(identity_of(config.keys, role), settings) if role else settings
    refuse_expired(expires := expiries(config.keys))
    if config.database_url:
        await _until_migrated(config)
    for number in _STOPS:
        asyncio.get_running_loop().add_signal_handler(number, leaving.set)
    healthy = reporting_health(config.health_port, expires)
    gc.freeze()
    if name == "runner":
        async with accompanied(settings.sockets, leaving) as broken, healthy:
            await wiring.work(given, config, leaving, broken)
        return
    running = wiring.running(given) if name in _AS_ON_A_LAPTOP else wiring.running(given, config)
    async with running, healthy:
        await (accompany(settings.sockets, leaving) if name in COMPANIONS else leaving.wait())


def main(name: str) -> None:
    # The first process of a container never gets a signal that it has no handler for.
    for number in _STOPS:
        signal.signal(number, lambda *_: os._exit(0))
    fit_for_serving()
    # A sandbox has a user id of its own, and must be able to read its package.
    os.umask(0o022)
    try:
        with telemetry.reporting_as(name):
            uvloop.run(_serve(name, read_config()))
    except (FairtrialError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main(sys.argv[1])
