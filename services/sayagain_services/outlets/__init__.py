"""Pass accepted commands on to MQTT and to a webhook: never late, and never behind a failing one."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sayagain.errors import SayagainError


def run(redis_url: str) -> None:
    """Relay until SIGTERM or SIGINT."""
    from sayagain.queue.link import Link
    from sayagain_services.outlets.relay import Relay

    link, stopping = Link(redis_url), threading.Event()
    jobs = []
    if url := os.environ.get("SAYAGAIN_MQTT_URL"):
        from sayagain.delivery import discovery
        from sayagain.delivery.mqtt import Broker, Mqtt
        from sayagain_services.outlets.announcer import announce_commands

        broker = Broker(url, "SAYAGAIN_MQTT_URL")
        prefix = os.environ.get("SAYAGAIN_MQTT_DISCOVERY") or discovery.DEFAULT_PREFIX
        discovery.check_prefix(prefix, "SAYAGAIN_MQTT_DISCOVERY")
        jobs += [partial(announce_commands, link, broker, prefix, stopping)]
        jobs += [partial(Relay(link, Mqtt(broker), stopping).run)]
    if url := os.environ.get("SAYAGAIN_WEBHOOK_URL"):
        from sayagain.delivery.webhook import Webhook

        jobs += [partial(Relay(link, Webhook(url, "SAYAGAIN_WEBHOOK_URL"), stopping).run)]
    if not jobs:
        raise SayagainError(
            "bad_setting", "commands have nowhere to go: set SAYAGAIN_MQTT_URL or SAYAGAIN_WEBHOOK_URL"
        )
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with ThreadPoolExecutor(len(jobs)) as threads:
        running = [threads.submit(job) for job in jobs]
        for job in running:
            job.add_done_callback(lambda _: stopping.set())  # A fault ends the process, to be started again.
        for job in running:
            job.result()
