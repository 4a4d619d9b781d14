"""Imports once, then forks each service, before there is any key, secret or gRPC channel.

Standard input carries one line of settings, and another or its end means stop. Standard output
gets one line: the orchestrator's address, or an error.
"""

import gc
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import orjson

from fairtrial_formats.errors import FairtrialError
from fairtrial_wire.process import fit_for_serving, prefer_throughput

_LONGEST_TEMP_FOLDER = 60
"""A Unix socket's whole path must fit in about a hundred bytes."""


def _say(**message: Any) -> None:
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), orjson.dumps(message) + b"\n")


def _import_aiohttp() -> None:
    """Keep it from reading every trusted certificate, twice. The gateway reads them if it must."""
    variables = dict(os.environ)
    os.environ["SSL_CERT_FILE"] = os.devnull
    import_module("aiohttp")
    del os.environ["SSL_CERT_FILE"]
    os.environ.update(variables)


def main() -> None:
    gc.disable()
    fit_for_serving()
    prefer_throughput()
    # Each service would search every installed package for one, and load it beside its keys.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
    _import_aiohttp()
    from fairtrial_launcher.children import fork_services

    short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMP_FOLDER
    with fork_services() as services:
        if not (line := sys.stdin.buffer.readline()):
            return
        sockets = Path(tempfile.mkdtemp(prefix="fairtrial-", dir=None if short else "/tmp"))
        try:
            _say(**services.start(orjson.loads(line), sockets))
            sys.stdin.buffer.readline()
        except (FairtrialError, OSError) as error:
            _say(error=str(error))
        finally:
            services.stop()
            shutil.rmtree(sockets, ignore_errors=True)


if __name__ == "__main__":
    main()
    os._exit(0)
