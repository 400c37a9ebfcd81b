"""Pass accepted commands on to MQTT and to a webhook: in order, at least once, and never late."""

import os

from sayagain.errors import SayagainError


def run(redis_url: str) -> None:
    """Relay until SIGTERM or SIGINT."""
    from sayagain_services.outlets.outlet import Outlet
    from sayagain_services.outlets.relay import serve

    outlets: list[Outlet] = []
    if url := os.environ.get("SAYAGAIN_MQTT_URL"):
        from sayagain_services.outlets.mqtt import Mqtt

        outlets.append(Mqtt(url))
    if url := os.environ.get("SAYAGAIN_WEBHOOK_URL"):
        from sayagain_services.outlets.webhook import Webhook

        outlets.append(Webhook(url))
    if not outlets:
        raise SayagainError(
            "bad_setting", "commands have nowhere to go: set SAYAGAIN_MQTT_URL or SAYAGAIN_WEBHOOK_URL"
        )
    serve(redis_url, outlets)
