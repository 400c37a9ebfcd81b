"""Put the app on a port."""

import asyncio
import logging
import socket

import uvicorn

from sayagain.errors import SayagainError
from sayagain_services.gateway.app import create_app
from sayagain_services.gateway.config import Config
from sayagain_services.gateway.recognition import MAX_MESSAGE_BYTES

logger = logging.getLogger(__name__)

GRACE_S = 1  # For requests under way at a stop.


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Event streams never end by themselves, and uvicorn would cancel each with a traceback."""

        def hang_up() -> None:
            for connection in list(self.server_state.connections):
                connection.transport.close()

        asyncio.get_running_loop().call_later(GRACE_S, hang_up)
        await super().shutdown(sockets)


def serve(redis_url: str, config: Config) -> None:
    settings = uvicorn.Config(
        create_app(redis_url, config.token),
        ssl_certfile=config.tls_cert,
        ssl_keyfile=config.tls_key,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # PCM hardly shrinks, and each stream would pay in CPU and memory.
        timeout_graceful_shutdown=3 * GRACE_S,
        proxy_headers=False,
        server_header=False,
        access_log=False,
        log_config=None,
        log_level="warning",
    )
    try:
        settings.load()
    except OSError as error:
        raise SayagainError(
            "bad_setting", f"cannot use SAYAGAIN_TLS_CERT and SAYAGAIN_TLS_KEY: {error}"
        ) from error
    try:
        family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
        listener = socket.create_server((config.host, config.port), family=family)
    except OSError as error:
        raise SayagainError(
            "bad_setting",
            f"cannot listen on port {config.port} of {config.host} ({error.strerror}): change SAYAGAIN_PORT "
            "or SAYAGAIN_HOST",
        ) from error
    # Connections inherit this. Without it a reply's second piece waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    logger.info("the console is at %s, and `sayagain token` prints its token", config.url)
    _Server(settings).run([listener])
