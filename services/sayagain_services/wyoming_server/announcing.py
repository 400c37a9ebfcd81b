"""Zeroconf, by which Home Assistant finds the server on the network."""

import logging
import re
import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from ipaddress import ip_address

import ifaddr
import zeroconf
from zeroconf.asyncio import AsyncServiceInfo, AsyncZeroconf

SERVICE = "_wyoming._tcp.local."

# Home Assistant tries only one of the addresses, and those of containers' networks lead nowhere.
_BRIDGES = ("docker", "br-", "veth", "virbr", "podman", "lxc", "lxd")

logger = logging.getLogger(__name__)


def open_addresses(bound: Iterable[str]) -> list[str]:
    """The IPv4 addresses at which other machines can reach a server that is bound to these."""
    adapters = [each for each in ifaddr.get_adapters() if not each.name.startswith(_BRIDGES)]
    own = [ip.ip for adapter in adapters for ip in adapter.ips if isinstance(ip.ip, str)]
    hosts = {each for host in bound for each in (own if host == "0.0.0.0" else [host])}
    return sorted(
        host for host in hosts if ip_address(host).version == 4 and not ip_address(host).is_loopback
    )


@asynccontextmanager
async def announced(addresses: list[str], port: int) -> AsyncIterator[None]:
    """On the networks of these addresses, and no other."""
    # Home Assistant knows a server by this name, so it must be the same after a restart.
    name = f"sayagain-{re.sub(r'[^A-Za-z0-9-]', '-', socket.gethostname())[:40]}-{port}"
    async with AsyncExitStack() as cleanup:
        try:
            if addresses:
                info = AsyncServiceInfo(
                    SERVICE, f"{name}.{SERVICE}", port, parsed_addresses=addresses, server=f"{name}.local."
                )
                responder = await cleanup.enter_async_context(AsyncZeroconf(interfaces=addresses))
                await responder.async_register_service(info, allow_name_change=True)
        except (OSError, zeroconf.Error) as error:
            logger.warning(
                "cannot announce the server, so add it to Home Assistant by its address: %r", error
            )
        yield
