"""The trainer's two loops."""

import logging
import os
import signal
import threading
import time
from contextlib import suppress

import redis

from sayagain import limits
from sayagain.errors import SayagainError
from sayagain.home import Home
from sayagain.queue import history, keys, requests
from sayagain.queue.link import RETRY_S
from sayagain.queue.messages import pack, unpack
from sayagain.queue.requests import Answer, Request
from sayagain.queue.status import live_workers, read_status
from sayagain.result import Failure
from sayagain_services import metrics
from sayagain_services.outage import Outage
from sayagain_services.private_redis import rewrite_log
from sayagain_services.stages import Service
from sayagain_services.trainer.finisher import Finisher
from sayagain_services.trainer.jobs import make_worker, tell_caller
from sayagain_services.trainer.publisher import Publisher

_SCAN_S = 0.5  # How soon a change made in the home folder by another process reaches the workers.
_CHORES_S = 2.0
_DOUBTS = 4  # Looks that must find no other trainer, once one was seen: Redis starts with no heartbeats.
_TIDY_S = 60.0  # Between looks for removals and history that have expired.

_log = logging.getLogger(__name__)


class Trainer:
    def __init__(self, service: Service) -> None:
        self._service, self._link = service, service.link
        self._home = Home(finish_later=lambda vocab: None)  # The watcher sees what is left to train.
        self._publisher = Publisher(self._link, self._home)
        self._finisher = Finisher(self._home.keeper)
        self._rewritten_at = time.monotonic()
        self._undelivered: tuple[str, bytes] | None = None  # the last request's name and answer

    def run(self) -> None:
        stopping = self._service.stopping
        metrics.export_pipeline(self._link)
        if not self._become_the_trainer():
            return
        self._service.ready()
        watcher = threading.Thread(target=self._watch, daemon=True)
        watcher.start()
        while not stopping.is_set():
            try:
                make_worker(self._link.url, self._answer, stopping.set).work(logging_level="WARNING")
            except redis.RedisError as error:
                _log.debug("RQ is waiting for Redis: %s", error)
            for number in (signal.SIGTERM, signal.SIGINT):  # RQ leaves its own handlers behind.
                signal.signal(number, lambda *_: stopping.set())
            stopping.wait(RETRY_S)
        watcher.join()

    def _become_the_trainer(self) -> bool:
        """A second trainer would replace the first one's vocabularies with its own, so it stands by."""
        outage, waited, doubts = Outage(), 0, 0
        while not self._service.stopping.is_set():
            with outage:
                others = [worker.name for worker in live_workers(self._link) if worker.stage == "trainer"]
                if not (others or doubts):
                    self._reserve_versions()
                    self._publisher.scan()
                    return True
                waited, doubts = waited + 1, _DOUBTS if others else doubts - 1
                if others and waited == 20:
                    _log.warning("standing by: another trainer serves this Redis", extra={"other": others[0]})
                time.sleep(_SCAN_S)
        return False

    def _reserve_versions(self) -> None:
        """A home folder restored from a backup must not reuse numbers that clients have seen."""
        names = self._home.store.names()
        for vocab, version in read_status(self._link).models.items():
            if vocab in names:
                self._home.store.reserve_versions(vocab, version)

    def _watch(self) -> None:
        outage, chores_at, tidy_at = Outage(), 0.0, 0.0
        try:
            while not self._service.stopping.wait(_SCAN_S):
                with outage:
                    self._finisher.reap()
                    self._keep_history()
                    self._publisher.scan()
                    self._finisher.start(self._publisher.untrained.copy())
                    if time.monotonic() >= chores_at:
                        chores_at = time.monotonic() + _CHORES_S
                        self._publisher.retire()
                        self._forget_audio()
                    if time.monotonic() >= tidy_at:
                        tidy_at = time.monotonic() + _TIDY_S
                        self._home.tidy()
        except Exception:
            _log.exception("the watcher failed, so exiting to be restarted")
            os.kill(os.getpid(), signal.SIGTERM)
        finally:
            self._finisher.stop()

    def _forget_audio(self) -> None:
        every_s = self._service.config.rewrite_s
        if every_s is not None and time.monotonic() - self._rewritten_at > every_s:
            self._rewritten_at = time.monotonic()
            rewrite_log(self._link)

    def _keep_history(self) -> None:
        for heard in history.drain(self._link):
            with suppress(SayagainError):  # The vocabulary was removed meanwhile.
                self._home.history_of(heard.vocab).add(heard.result, heard.samples, heard.heard_at)

    def _answer(self, name: str) -> bytes | None:
        """If Redis fails meanwhile, RQ runs the job again, and the change must not be made twice."""
        started = time.perf_counter()
        if self._undelivered is None or self._undelivered[0] != name:
            if (data := self._link("HGET", keys.REQUESTS, name)) is None:
                return pack(Answer(error=Failure("unavailable", "the trainer lost the request: try again")))
            self._undelivered = name, pack(self._try(name, data))
        outage, answer = Outage(), self._undelivered[1]
        while not self._service.stopping.is_set():
            with outage:
                self._publisher.scan()  # So the change is in force when the client hears of it.
                self._link("HDEL", keys.REQUESTS, name)
                break
        if (
            len(answer) > limits.MIB
        ):  # Only an export or a recording is so large, and asking again is harmless.
            self._undelivered = None
        metrics.STAGE_SECONDS.labels("trainer").observe(seconds := time.perf_counter() - started)
        self._service.heartbeat.handled += 1
        self._service.heartbeat.working_s += seconds
        return answer

    def _try(self, name: str, data: bytes) -> Answer:
        try:
            request = unpack(data, Request)
            arguments = request.checked(tell_caller)
            value = getattr(self._home, request.method)(**arguments)
            if isinstance(value, bytes):
                requests.check_size(len(value))
            return Answer(value)
        except SayagainError as error:
            return Answer(error=Failure(error.code, error.message))
        except Exception as error:
            _log.exception("failed on a request", extra={"id": name})
            return Answer(error=Failure("training_failed", f"the trainer failed: {error!r}"))
