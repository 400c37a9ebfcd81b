"""Real speech through every worker: in peace, under kills, and under more load than they can carry."""

import os
import random
import signal
import threading
import time
from collections import Counter
from itertools import cycle, islice

import psutil
import pytest
import redis
from msgspec.structs import replace

from sayagain.audio.wav import to_wav
from sayagain.limits import MIB
from sayagain.queue import keys
from tests.support.stack import PIPELINE, Stack, wait_for
from tests.support.takes import FAST, quiet_home

VOCAB = "real"


def prepare(corpus, path, commands, count):
    """A trained home, and `count` labelled clips: clean, and in several noises at several levels."""
    speaker, home = corpus.speaker(1).only(commands), quiet_home(path)
    home.configure(VOCAB, FAST)
    home.enroll(VOCAB, speaker.new_takes())
    levels = enumerate(cycle((12, 6, 0, 18)))
    noisy = (clip for seed, snr_db in levels for clip in speaker.clips(snr_db, seed))
    clips = [*speaker.clips(), *islice(noisy, count)][:count]
    return home, [(command, to_wav(samples, 16_000)) for command, samples in clips]


@pytest.fixture(scope="module")
def small(corpus, tmp_path_factory):
    home, clips = prepare(corpus, tmp_path_factory.mktemp("real"), 4, 200)
    with Stack(home.store.path) as stack:
        yield stack, home, clips


def test_200_real_clips_get_the_same_results_as_in_process(small, corpus):
    stack, home, clips = small
    files = [audio for _, audio in clips]
    through = [replace(result, id=None) for result in stack.client.recognize_all(VOCAB, files, private=True)]
    assert through == list(home.recognize_all(VOCAB, files))
    assert sum(result.best == command for result, (command, _) in zip(through, clips, strict=True)) > 150


def survive(stack, home, clips, faults):
    """Push the clips in bursts. Each fault strikes when its burst is partly answered."""
    mark, share = stack.mark(), -(-len(clips) // len(faults))
    for number, fault in enumerate(faults):
        for index, (_, audio) in list(enumerate(clips))[number * share : (number + 1) * share]:
            stack.push(audio, vocab=VOCAB, id=index)
        if isinstance(fault, signal.Signals):
            stack.restart_redis(number=fault)
        else:
            stack.kill(fault)
        if len(clips) > 1000:  # Let each kill find a worker that is at work again.
            stack.wait_until_ready()
    stack.await_results(len(clips), mark, timeout_s=280)
    wait_for(stack.is_drained)
    results = stack.results(mark)
    assert Counter(result.id for result in results) == Counter(map(str, range(len(clips))))
    assert [result.error for result in results if result.error] == []
    right = sum(result.best == clips[int(result.id)][0] for result in results)
    calm = sum(home.recognize(VOCAB, audio).best == command for command, audio in clips)
    retried = stack.log.read_text().count("took over from a dead worker")
    short = sum(bool(result.missing) for result in results)
    print(
        f"{len(results)} results, {right} right against {calm}, {retried} reclaimed, {short} short of a voter"
    )
    assert abs(right - calm) <= len(clips) / 100


def test_nothing_is_lost_or_doubled_when_every_worker_and_redis_die(small, corpus):
    survive(*small, [*PIPELINE[:5], signal.SIGKILL, *PIPELINE[5:]])


@pytest.mark.soak
def test_2000_clips_survive_20_kills_and_two_restarts_of_redis(corpus, tmp_path):
    home, clips = prepare(corpus, tmp_path, 40, 2000)
    faults = [*PIPELINE, *random.Random(0).sample(PIPELINE[:-1], 20 - len(PIPELINE))]
    faults[7:7], faults[15:15] = [signal.SIGKILL], [signal.SIGTERM]
    with Stack(tmp_path, env={"SAYAGAIN_VOTE_DEADLINE_S": ""}) as stack:
        survive(stack, home, clips, faults)


class Flood(threading.Thread):
    def __init__(self, stack, clips, per_s, seconds):
        super().__init__(daemon=True)
        self.stack, self.clips, self.per_s, self.count = stack, cycle(clips), per_s, int(per_s * seconds)
        self.pushed, self.refused = [], 0

    def run(self):
        """It keeps to its pace however slowly Redis answers, by pushing all that is due at once."""
        started, sent = time.monotonic(), 0
        while sent < self.count:
            time.sleep(0.02)
            due = min(self.count, int(self.per_s * (time.monotonic() - started)))
            pipeline = self.stack.db.pipeline(transaction=False)
            for _, audio in islice(self.clips, due - sent):
                pipeline.xadd(keys.CAPTURE, {"vocab": VOCAB, "audio": audio})
            for reply in pipeline.execute(raise_on_error=False):
                if isinstance(reply, redis.exceptions.OutOfMemoryError):
                    self.refused += 1
                else:
                    self.pushed.append(reply.decode())
            sent = due
        self.took_s = time.monotonic() - started


@pytest.mark.soak
def test_ten_minutes_at_twice_the_sustainable_load_leave_memory_bounded(corpus, tmp_path):
    _, clips = prepare(corpus, tmp_path, 40, 400)
    with Stack(tmp_path) as stack:
        workers, core = [psutil.Process(pid) for pid in stack.pids()], [max(os.sched_getaffinity(0))]
        everything = [*workers, psutil.Process(stack.redis.process.pid)]
        for process in everything:
            for thread in process.threads():  # One core, so that the flood has another to come from.
                os.sched_setaffinity(thread.id, core)
        for _ in range(2):  # The first round warms up. CPU time does not depend on what else is running.
            before_s = sum(sum(process.cpu_times()[:2]) for process in everything)
            list(stack.client.recognize_all(VOCAB, [audio for _, audio in clips * 2]))
        sustainable = (
            2 * len(clips) / (sum(sum(process.cpu_times()[:2]) for process in everything) - before_s)
        )

        flood, following = Flood(stack, clips, 2 * sustainable, 600), stack.client.results()
        outcomes, answered, samples = Counter(), Counter(), []

        def follow():
            for _, result in following:
                outcomes[result.error.code if result.error else "judged"] += 1
                answered[result.id] += 1
                if result.id == "last":
                    return

        follower = threading.Thread(target=follow, daemon=True)
        for thread in (follower, flood):
            thread.start()
        while flood.is_alive():
            flood.join(5)
            samples.append((stack.db.info("memory")["used_memory"], *(p.memory_info().rss for p in workers)))
        ended = time.monotonic()
        wait_for(stack.is_drained, "the backlog to drain", timeout_s=900)
        drained_s, after = time.monotonic() - ended, stack.client.recognize(VOCAB, clips[0][1], id="last")
        follower.join()
        peaks, early = (list(map(max, zip(*part, strict=True))) for part in (samples, samples[:24]))
        print(
            f"sustainable {sustainable:.0f}/s, pushed {len(flood.pushed)} in {flood.took_s:.0f} s, "
            f"refused by Redis {flood.refused}, "
            f"{dict(outcomes)}, drained in {drained_s:.0f} s; Redis peak {peaks[0] / MIB:.0f} MiB, then "
            f"{stack.db.info('memory')['used_memory'] / MIB:.0f}; workers {sum(early[1:]) / MIB:.0f} MiB "
            f"early, {sum(peaks[1:]) / MIB:.0f} at most, the largest {max(peaks[1:]) / MIB:.0f}"
        )
        assert answered == Counter([*flood.pushed, "last"])
        assert set(outcomes) == {"judged", "busy"}
        assert peaks[0] < stack.db.info("memory")["maxmemory"]
        assert flood.refused == 0  # Capture said busy in time, so live streams and requests still had room.
        assert all(peak < 1.1 * start for peak, start in zip(peaks[1:], early[1:], strict=True))
        assert after.best == clips[0][0]
        assert stack.pids() == [process.pid for process in workers]
        assert stack.db.xlen(keys.DEAD) == 0
