"""Keep Home Assistant's triggers in step with the published vocabularies."""

import threading

from sayagain.delivery.discovery import announcing
from sayagain.delivery.mqtt import Broker
from sayagain.queue.catalog import Catalog
from sayagain.queue.link import Link
from sayagain_services.outage import Outage

_LOOK_S = 1.0


def announce_commands(link: Link, broker: Broker, prefix: str, stopping: threading.Event) -> None:
    catalog, outage, announced = Catalog(link), Outage(), None
    with announcing(broker, prefix, "outlets") as announce:
        while not stopping.wait(_LOOK_S):
            with outage:
                catalog.refresh()
                # A Redis that came back empty must not take the triggers out of the user's automations.
                if catalog.generation not in (None, announced):
                    announce({vocab: catalog.newest(vocab)[1].commands for vocab in catalog.models})
                    announced = catalog.generation
