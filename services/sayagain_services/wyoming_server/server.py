"""Accept Wyoming connections, and bound what each can cost."""

import asyncio
import logging
import signal

from wyoming.event import async_read_event, async_write_event

from sayagain import limits
from sayagain.errors import SayagainError
from sayagain.queue.async_client import AsyncClient
from sayagain_services.wyoming_server.announcing import announced, open_addresses
from sayagain_services.wyoming_server.models import Choices
from sayagain_services.wyoming_server.session import Session

logger = logging.getLogger(__name__)

MAX_EVENT_BYTES = 8 * limits.MIB
"""Clients send audio in chunks of a few KB. This also holds a whole minute of 48 kHz in one."""

IDLE_S = 300.0
"""A connection that is silent for this long is closed, so that lost peers do not use up the places."""


class _BoundedReader(asyncio.StreamReader):
    """The `wyoming` package reads as many bytes as an event's header announces."""

    async def readexactly(self, n: int) -> bytes:
        if n > MAX_EVENT_BYTES:
            raise SayagainError("too_large", f"an event may hold {MAX_EVENT_BYTES} bytes, not {n}")
        return await super().readexactly(n)


async def start(client: AsyncClient, host: str, port: int, choices: Choices) -> asyncio.Server:
    places = asyncio.Semaphore(limits.MAX_STREAMS)

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        session = Session(client, choices, lambda reply: async_write_event(reply.event(), writer))
        try:
            if places.locked():
                raise SayagainError("busy", f"{limits.MAX_STREAMS} connections are open already")
            async with places:
                while True:
                    async with asyncio.timeout(IDLE_S):
                        # Anything but an event ends the connection, so a web page's request gets no further.
                        if (event := await async_read_event(reader)) is None:
                            return
                        await session.take(event)
        # The package checks nothing of an event's header, so a malformed one raises any of the last three.
        except (SayagainError, OSError, EOFError, AttributeError, KeyError, TypeError) as error:
            logger.warning("closing a connection: %r", error)
        finally:
            writer.close()
            await session.close()

    try:
        return await asyncio.get_running_loop().create_server(
            lambda: asyncio.StreamReaderProtocol(_BoundedReader(), converse), host, port
        )
    except OSError as error:
        raise SayagainError(
            "bad_setting", f"cannot listen on {host}:{port} ({error.strerror}): change SAYAGAIN_WYOMING_PORT"
        ) from error


async def serve(redis_url: str, host: str, port: int, choices: Choices, *, announce: bool) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    async with AsyncClient(redis_url) as client:
        server = await start(client, host, port, choices)
        logger.info("serving Wyoming on %s:%d", host, port)
        bound = [each.getsockname() for each in server.sockets]
        addresses = open_addresses(each[0] for each in bound) if announce else []
        async with announced(addresses, bound[0][1]):
            await stopping.wait()
        server.close()
