"""Speech-to-text and a wake word for Home Assistant, over the Wyoming protocol."""

import os

from sayagain.errors import SayagainError


def run(redis_url: str) -> None:
    """Serve until SIGTERM or SIGINT."""
    import asyncio

    from sayagain.vocabulary.names import clean_name
    from sayagain_services.wyoming_server.models import Choices
    from sayagain_services.wyoming_server.server import serve

    port = os.environ.get("SAYAGAIN_WYOMING_PORT", "").strip()
    if not port.isdecimal() or int(port) > 65_535:
        raise SayagainError("bad_setting", f"SAYAGAIN_WYOMING_PORT must be a port number, not {port!r}")
    if (announce := os.environ.get("SAYAGAIN_WYOMING_ANNOUNCE") or "on") not in ("on", "off"):
        raise SayagainError("bad_setting", f"SAYAGAIN_WYOMING_ANNOUNCE must be on or off, not {announce!r}")
    # The protocol has no token, so it does not follow the gateway's SAYAGAIN_HOST on to the network.
    host = os.environ.get("SAYAGAIN_WYOMING_HOST") or "127.0.0.1"
    wake = os.environ.get("SAYAGAIN_WYOMING_WAKE")
    choices = Choices(os.environ.get("SAYAGAIN_WYOMING_VOCAB") or None, clean_name(wake) if wake else None)
    asyncio.run(serve(redis_url, host, int(port), choices, announce=announce == "on"))
