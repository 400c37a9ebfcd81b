"""Speech-to-text for Home Assistant, over the Wyoming protocol. Each vocabulary is a model."""

import os

from sayagain.errors import SayagainError


def run(redis_url: str) -> None:
    """Serve until SIGTERM or SIGINT."""
    import asyncio

    from sayagain_services.wyoming_server.server import serve

    port = os.environ.get("SAYAGAIN_WYOMING_PORT", "").strip()
    if not port.isdecimal() or int(port) > 65_535:
        raise SayagainError("bad_setting", f"SAYAGAIN_WYOMING_PORT must be a port number, not {port!r}")
    # The protocol has no token, so it does not follow the gateway's SAYAGAIN_HOST on to the network.
    host = os.environ.get("SAYAGAIN_WYOMING_HOST") or "127.0.0.1"
    asyncio.run(serve(redis_url, host, int(port), os.environ.get("SAYAGAIN_WYOMING_VOCAB") or None))
