"""Stage 2: find the utterance in each clip and, on a second thread, those in the live streams."""

from concurrent.futures import ThreadPoolExecutor

from sayagain.audio.signal import Audio
from sayagain.endpoint.clip import cut
from sayagain.endpoint.live import Segmenter
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.queue import keys
from sayagain.queue.link import Entry
from sayagain.queue.messages import unpack
from sayagain_services.stages import Service
from sayagain_services.workers import rehearsal, steps
from sayagain_services.workers.live import Listener
from sayagain_services.workers.loop import Worker
from sayagain_services.workers.steps import Step


class Endpoint(Worker):
    def handle(self, entry: Entry) -> Step:
        endpoint = self.catalog.manifest(self.ticket(entry).model).endpoint
        utterance = cut(unpack(entry.fields[b"body"], Audio), endpoint)
        return steps.send(keys.UTTERANCES, entry.fields[b"ticket"], utterance)


def run(service: Service) -> None:
    cut(rehearsal.audio(), EndpointConfig())
    Segmenter(EndpointConfig()).feed(rehearsal.audio())

    def listen() -> None:
        try:
            Listener(service).run()
        finally:
            service.stopping.set()  # Half a worker would keep its streams and not hear them.

    with ThreadPoolExecutor(1) as thread:
        listening = thread.submit(listen)
        try:
            Endpoint(service).run()
        finally:
            service.stopping.set()
        listening.result()
