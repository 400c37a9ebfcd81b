"""The trainer's two loops."""

import logging
import os
import signal
import threading
import time
from typing import Any, assert_never, cast

import redis

from sayagain.errors import SayagainError
from sayagain.home import Home
from sayagain.queue import keys, requests
from sayagain.queue.link import RETRY_S, Script
from sayagain.queue.messages import pack, unpack
from sayagain.queue.requests import Answer, AnyRequest
from sayagain.queue.status import live_workers, read_status
from sayagain.result import Failure
from sayagain_services import metrics
from sayagain_services.outage import Outage
from sayagain_services.private_redis import rewrite_log
from sayagain_services.stages import Service
from sayagain_services.trainer.finisher import Finisher
from sayagain_services.trainer.jobs import make_worker
from sayagain_services.trainer.publisher import Publisher

_SCAN_S = 0.5  # How soon a change made in the home folder by another process reaches the workers.
_CHORES_S = 2.0
_DOUBTS = 4  # Looks that must find no other trainer, once one was seen: Redis starts with no heartbeats.
_ATTEMPTS = 3  # Trainers that may die of one request.

_BEGIN = Script("""
local request = redis.call('HEXISTS', $REQUESTS, ARGV[1]) == 1
return request and redis.call('HINCRBY', $STRIKES, ARGV[1], 1)
""")
_ANSWER = Script("""
redis.call('HDEL', $STRIKES, ARGV[1])
if redis.call('HDEL', $REQUESTS, ARGV[1]) == 1 then
  redis.call('XADD', $REPLY .. ARGV[1], '*', 'answer', ARGV[2])
  redis.call('EXPIRE', $REPLY .. ARGV[1], 600)
end
""")

_log = logging.getLogger(__name__)


class Trainer:
    def __init__(self, service: Service) -> None:
        self._service, self._link = service, service.link
        self._home = Home(finish_later=lambda vocab: None)  # The watcher sees what is left to train.
        self._publisher = Publisher(self._link, self._home)
        self._finisher = Finisher(self._link, self._home.store)
        self._working = False
        self._rewritten_at = time.monotonic()
        self._unanswered: set[bytes] = set()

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
        outage, chores_at = Outage(), 0.0
        try:
            while not self._service.stopping.wait(_SCAN_S):
                with outage:
                    self._finisher.reap()
                    self._publisher.scan()
                    self._finisher.start(self._publisher.untrained.copy())
                    if time.monotonic() >= chores_at:
                        chores_at = time.monotonic() + _CHORES_S
                        self._publisher.retire()
                        self._requeue()
                        self._forget_audio()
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

    def _requeue(self) -> None:
        """RQ would take minutes to notice a job whose worker was killed. A spare job does nothing."""
        unanswered = set() if self._working else set(self._link("HKEYS", keys.REQUESTS))
        for name in unanswered & self._unanswered:
            requests.enqueue(self._link.url, name.decode(errors="replace"))
        self._unanswered = unanswered

    def _answer(self, name: str) -> None:
        self._working, started = True, time.perf_counter()
        try:
            attempts, data = self._link.run(_BEGIN(name), ("HGET", keys.REQUESTS, name))
            if data is None:
                return
            answer = pack(self._try(name, data, attempts))
            outage = Outage()
            while not self._service.stopping.is_set():
                with outage:
                    self._publisher.scan()  # So the change is in force when the client hears of it.
                    self._link(_ANSWER, name, answer)
                    break
            metrics.STAGE_SECONDS.labels("trainer").observe(seconds := time.perf_counter() - started)
            self._service.heartbeat.handled += 1
            self._service.heartbeat.working_s += seconds
        finally:
            self._working = False

    def _try(self, name: str, data: bytes, attempts: int) -> Answer:
        try:
            if attempts > _ATTEMPTS:
                raise SayagainError(
                    "training_failed", f"{_ATTEMPTS} trainers died of this request: see their logs"
                )
            return Answer(self._do(unpack(data, cast(Any, AnyRequest))))
        except SayagainError as error:
            return Answer(error=Failure(error.code, error.message))
        except Exception as error:
            _log.exception("failed on a request", extra={"id": name})
            return Answer(error=Failure("training_failed", f"the trainer failed: {error!r}"))

    def _do(self, request: AnyRequest) -> object:
        home, vocab = self._home, request.vocab
        match request:
            case requests.Enroll():
                return home.enroll(vocab, request.takes, wait=False)
            case requests.Import():
                return home.import_archive(vocab, request.archive, wait=False)
            case requests.Configure():
                return home.configure(vocab, request.changes, wait=False)
            case requests.Remove():
                home.remove(vocab, request.command, request.take)
                return None
            case requests.FetchTake():
                return home.take_audio(vocab, request.command, request.take)
            case requests.Export():
                archive = home.export_archive(vocab)
                requests.check_size(len(archive))
                return archive
            case _:
                assert_never(request)
