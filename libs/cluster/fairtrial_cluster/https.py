"""Serves HTTPS at the process's address, under the cluster's certificate."""

import ssl

from aiohttp import web

from fairtrial_cluster.config import Config
from fairtrial_cluster.keys import tls_in
from fairtrial_formats.errors import InputError
from fairtrial_sandbox.network import split_target


async def listen(runner: web.BaseRunner, config: Config) -> None:
    certificate, key = tls_in(config.keys).served[0]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key)
        host, port = split_target(config.listen)
        await web.TCPSite(runner, host, port, ssl_context=context, backlog=4096).start()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot serve HTTPS at {config.listen} with {key}: {error}.") from None
