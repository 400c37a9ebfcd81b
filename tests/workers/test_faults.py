"""Each promise about delivery, against real processes that are killed, frozen and starved."""

import json
import shutil
import signal
import time

import numpy as np
import pytest
import redis

from sayagain.audio.signal import PcmFormat
from sayagain.audio.wav import to_pcm, to_wav
from sayagain.expiry import time_left_s
from sayagain.queue import keys
from sayagain_services import dead_letters, nursery
from sayagain_services.supervisor import Child
from sayagain_services.workers.capture import Capture
from tests.support.stack import SMALL, Stack, wait_for
from tests.support.takes import COMMANDS, QUICK, VOCAB, noisy, quiet_home, spoken, try_file
from tests.support.tools import sayagain

CLIP = try_file("gear up").read_bytes()

# Stages that are slow on the clip "slow". While the file "cursed" exists, they fail on "fault" and "poison".
CURSED = """
import os, signal, time
from sayagain_services.workers.loop import Worker
read_ticket = Worker.ticket
def cursed(self, entry):
    ticket = read_ticket(self, entry)
    if (self.stage, ticket.id) == ("gmm", "slow"):
        time.sleep(0.2)
    if os.path.exists(os.environ["SAYAGAIN_HOME"] + "/cursed"):
        if (self.stage, ticket.id) == ("hmm", "fault"):
            raise RuntimeError("cursed")
        if (self.stage, ticket.id) == ("features", "poison"):
            os.kill(os.getpid(), signal.SIGKILL)
    return ticket
Worker.ticket = cursed
from sayagain_services.cli import main
main()
"""


class CursedStack(Stack):
    def command(self, stage):
        return nursery.worker_command(stage, CURSED)


@pytest.fixture(scope="module")
def running(trained_home, tmp_path_factory):
    home = quiet_home(shutil.copytree(trained_home.store.path, tmp_path_factory.mktemp("faults") / "home"))
    home.configure(VOCAB, QUICK)
    with CursedStack(home.store.path, SMALL, {"SAYAGAIN_VOTE_DEADLINE_S": "3"}) as stack:
        yield stack


@pytest.fixture
def own(running):
    running.wait_until_ready()
    running.db.xtrim(keys.RESULTS, 0, approximate=False)
    yield running
    for pid in running.pids():  # A test that failed may have left one frozen.
        running.send(pid, signal.SIGCONT)
    wait_for(running.is_drained, "the audio to leave Redis")


def pending(stack, stage):
    return stack.db.xpending(keys.SOURCES[stage], stage)["pending"]


def freeze_reading(stack, stage):
    """Stop a worker while it waits for an entry, push one, and return the worker that now holds it."""
    (pid,) = stack.pids(stage)
    while True:
        stack.send(pid, signal.SIGSTOP)
        mark = stack.mark()
        stack.push(CLIP, vocab=VOCAB, id="held")
        wait_for(lambda: stack.db.xlen(keys.SOURCES[stage]))
        if pending(stack, stage):
            return pid, mark
        stack.send(pid, signal.SIGCONT)  # It was between two reads.
        stack.await_results(1, mark)


def test_malformed_entries_are_answered_and_kill_nothing(own):
    before = own.pids()
    for fields in (
        {"id": "1", "vocab": VOCAB},
        {"id": "2", "audio": CLIP},
        {"id": "3", "vocab": b"\xff", "audio": CLIP},
        {"id": "4", "vocab": VOCAB, "noise_channel": "left", "audio": CLIP},
        {"id": "5", "vocab": "x" * 5000, "audio": CLIP},
    ):
        own.db.xadd(keys.CAPTURE, fields)
    for stream in (keys.CLIPS, keys.UTTERANCES, keys.BALLOTS):
        own.db.xadd(stream, {"ticket": b"\x80\x04pickle", "body": "junk"})
    assert [result.error.code for result in own.await_results(8)] == ["bad_entry"] * 8
    assert own.client.recognize(VOCAB, CLIP).best == "gear up"
    assert own.pids() == before


def test_a_reused_id_gets_a_result_each_time(own):
    for _ in range(3):
        own.push(CLIP, vocab=VOCAB, id="a1")
    assert [result.id for result in own.await_results(3)] == ["a1"] * 3


def test_a_frozen_worker_that_wakes_after_its_entry_was_reclaimed_writes_nothing(own):
    pid, mark = freeze_reading(own, "vote")
    with own.lock:
        own.children = [*own.children, Child("vote")]
    assert [result.best for result in own.await_results(1, mark)] == ["gear up"]
    own.send(pid, signal.SIGCONT)
    wait_for(lambda: any(w.pid == pid and w.handled for w in own.client.status().workers), "it to wake")
    own.remove("vote")  # It finishes what it has in hand first.
    assert len(own.results(mark)) == 1


def test_an_entry_that_keeps_killing_workers_becomes_a_dead_letter_and_can_be_replayed(own):
    (own.home / "cursed").touch()
    for name in ("before", "poison", "after"):
        own.push(CLIP, vocab=VOCAB, id=name)
    results = {result.id: result.best or result.error.code for result in own.await_results(3)}
    assert results == {"before": "gear up", "poison": "dead_letter", "after": "gear up"}
    letter = json.loads(sayagain("dead", "list", "--json", env=own.env).stdout)
    assert (letter["stage"], letter["result"]["id"]) == ("features", "poison")
    logged = [json.loads(line) for line in own.log.read_text().splitlines()]
    assert any(line.get("id") == "poison" and line["level"] == "error" for line in logged)

    (own.home / "cursed").unlink()
    assert sayagain("dead", "replay", "poison", env=own.env).returncode == 0
    replayed = own.await_results(4)[-1]
    assert (replayed.id, replayed.best) == ("poison", "gear up")
    assert own.client.status().dead_letters == 0
    assert time_left_s(replayed, time.time()) == 0


def test_a_voters_dead_letter_can_be_replayed_without_its_audio(own):
    (own.home / "cursed").touch()
    assert own.client.recognize(VOCAB, CLIP, id="fault").error.code == "dead_letter"
    (own.home / "cursed").unlink()
    dead_letters.replay(own.client.link, *dead_letters.letters(own.client.link))
    replayed = own.await_results(2)[-1]
    assert (replayed.id, replayed.best, replayed.missing) == ("fault", "gear up", ())


def test_a_dead_letter_is_erased_after_a_day(own):
    own.db.delete(keys.DEAD)
    for age_h in (25, 23):
        own.db.xadd(keys.DEAD, {"audio": CLIP}, id=f"{1000 * (time.time() - 3600 * age_h):.0f}-0")
    wait_for(lambda: own.db.xlen(keys.DEAD) == 1, "the older letter to go", timeout_s=30)
    own.db.delete(keys.DEAD)


def test_a_client_that_misuses_its_own_keys_harms_no_one_else(own):
    before = own.pids()
    own.db.set(keys.REPLY + "taken", "text")
    own.push(CLIP, vocab=VOCAB, reply="taken")
    own.db.xadd(keys.LIVE + "odd", {"seq": 0, "vocab": VOCAB, "rate": 16_000, "pcm": bytes(320)})
    wait_for(lambda: own.db.hexists(keys.CHECKPOINTS, "odd"))
    own.db.set(keys.LIVE + "odd", "text")
    heard = own.client.listen(VOCAB, [to_pcm(spoken(["gear up"]))], PcmFormat(16_000), private=True)
    assert [result.best for result in (*own.await_results(1), *heard)] == ["gear up"] * 2
    wait_for(lambda: not own.db.hexists(keys.OWNERS, "odd"))
    own.db.delete(keys.LIVE + "odd", keys.REPLY + "taken")
    assert own.pids() == before


def test_the_vote_goes_on_without_a_frozen_voter_and_is_no_surer_for_it(own):
    full, (pid,) = own.client.recognize(VOCAB, CLIP), own.pids("gmm")
    own.send(pid, signal.SIGSTOP)
    try:
        short = own.client.recognize(VOCAB, CLIP)
    finally:
        own.send(pid, signal.SIGCONT)
    assert (short.best, short.missing, list(short.votes)) == ("gear up", ("gmm",), ["hmm"])
    assert short.confidence <= full.confidence
    wait_for(lambda: not own.client.recognize(VOCAB, CLIP).missing, "the voter to count again")


def test_a_backlog_longer_than_the_deadline_costs_no_file_its_voters(own):
    for _ in range(25):
        own.push(CLIP, vocab=VOCAB, id="slow")
    assert [result.missing for result in own.await_results(25)] == [()] * 25


def test_live_audio_does_not_wait_for_a_slow_voter(own):
    for _ in range(10):
        own.push(CLIP, vocab=VOCAB, id="slow")
    own.push(CLIP, vocab=VOCAB, id="live", live=1, age_s=45)  # The voters' share of its time has gone.
    (live,) = [result for result in own.await_results(11) if result.id == "live"]
    assert (live.best, live.missing) == ("gear up", ("gmm",))


def test_a_voter_whose_model_is_damaged_counts_as_missing(own):
    key = own.client.manifest(VOCAB).parts["gmm"].key
    whole = own.db.hget(keys.PARTS, key)
    own.db.hset(keys.PARTS, key, b"damaged")
    own.kill("gmm")
    own.wait_until_ready()
    assert own.client.recognize(VOCAB, CLIP).missing == ("gmm",)
    assert own.client.recognize(VOCAB, CLIP, voters=["gmm"]).error.code == "voters_failed"
    own.db.hset(keys.PARTS, key, whole)
    assert own.client.recognize(VOCAB, CLIP, voters=["gmm"]).best == "gear up"


def test_a_late_live_command_is_rejected_and_a_late_file_is_named_but_cannot_act(own):
    an_hour_old = {"vocab": VOCAB, "age_s": 3600}
    own.push(CLIP, id="file", **an_hour_old)
    own.push(CLIP, id="live", live=1, **an_hour_old)
    pcm = to_pcm(spoken(["gear up"]))
    own.db.xadd(keys.LIVE + "late", {"seq": 0, "rate": 16_000, "pcm": pcm, "end": 1, **an_hour_old})
    file, *live = sorted(own.await_results(3), key=lambda result: result.id != "file")
    assert (file.command, time_left_s(file, time.time())) == ("gear up", 0)
    assert [(result.command, result.reason) for result in live] == [(None, "expired")] * 2


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=["dies", "stops"])
def test_a_stream_passes_to_another_worker_in_the_middle_of_a_word(own, ending):
    pcm = to_pcm(spoken(COMMANDS))
    whole = list(own.client.listen(VOCAB, [pcm], PcmFormat(16_000), live=False))
    middle = next(result for result in whole if result.best == "gear up")
    cut = 2 * int(8000 * (middle.start_s + middle.end_s))

    def chunks():
        yield pcm[:cut]
        own.await_results(len(whole) + whole.index(middle))
        own.add("endpoint")
        own.remove("endpoint", ending)
        yield pcm[cut:]

    handed_over = list(own.client.listen(VOCAB, chunks(), PcmFormat(16_000), live=False))
    assert [result.best for result in handed_over] == [result.best for result in whole]


def test_a_stream_that_keeps_killing_workers_is_given_up(own):
    with own.db.pipeline() as left_by_the_dead:
        left_by_the_dead.xadd(keys.LIVE + "bad", {"seq": 0, "vocab": VOCAB, "rate": 16_000, "end": 1})
        left_by_the_dead.hset(keys.OWNERS, "bad", "endpoint:gone").hset(
            keys.STRIKES, keys.LIVE + "bad", 2
        ).execute()
    (result,) = own.await_results(1)
    assert (result.stream, result.error.code) == ("bad", "dead_letter")


def test_a_stream_rides_out_a_restart_of_redis(own):
    pcm = to_pcm(spoken(COMMANDS))

    def chunks():
        yield pcm[: len(pcm) // 2]
        own.restart_redis()
        yield pcm[len(pcm) // 2 :]

    calm, broken = (own.client.listen(VOCAB, c, PcmFormat(16_000), live=False) for c in ([pcm], chunks()))
    assert [result.best for result in broken] == [result.best for result in calm]


def test_live_audio_stays_off_the_disk_and_its_stream_outlives_a_restart_of_redis(own):
    hiss = np.random.default_rng(1).integers(-30, 30, 16_000, np.int16).tobytes()

    def chunks():
        yield hiss
        wait_for(lambda: own.db.hlen(keys.CHECKPOINTS))
        own.restart_redis()
        on_disk.extend(file.read_bytes() for file in own.redis.folder.glob("appendonlydir/*"))
        yield to_pcm(spoken(["gear up"]))

    on_disk = []
    heard = [
        result.best or result.error.code for result in own.client.listen(VOCAB, chunks(), PcmFormat(16_000))
    ]
    assert heard == ["lost_audio", "gear up"]
    assert on_disk
    assert not any(hiss in data for data in on_disk)


def test_a_stream_that_stalled_and_then_sent_its_backlog_keeps_its_age(own):
    pcm, began_ms = to_pcm(spoken(["gear up"])), round(1000 * (time.time() - 25))
    with own.db.pipeline() as stalled:
        stalled.xadd(
            keys.LIVE + "stalled", {"seq": 0, "vocab": VOCAB, "rate": 16_000, "pcm": pcm[:3200]}, began_ms
        )
        stalled.xadd(keys.LIVE + "stalled", {"seq": 1, "pcm": pcm[3200:], "end": 1}).execute()
    (result,) = own.await_results(1)
    assert result.heard_at == pytest.approx(began_ms / 1000 + result.emitted_s, abs=0.2)


def test_a_clock_that_stepped_back_gives_no_command_more_time(own):
    """Redis's ids never go back, so after such a step they lie ahead of its clock."""
    ahead, key = f"{1000 * (time.time() + 3600):.0f}-0", keys.LIVE + "ahead"
    own.db.xadd(keys.CAPTURE, {"vocab": VOCAB, "live": 1, "audio": CLIP}, id=ahead)
    own.db.xadd(key, {"seq": 0, "vocab": VOCAB, "rate": 16_000}, id=ahead)
    wait_for(lambda: own.db.hexists(keys.CHECKPOINTS, "ahead"))
    own.db.xadd(key, {"seq": 1, "pcm": to_pcm(spoken(["gear up"])), "end": 1})
    results = own.await_results(2)
    assert [result.command for result in results] == ["gear up"] * 2
    assert all(result.expires_at <= time.time() + 60 for result in results)


def test_models_are_published_again_when_redis_comes_back_empty(own):
    own.restart_redis(empty=True)
    own.push(CLIP, vocab=VOCAB)
    assert own.await_results(1)[0].best == "gear up"


def test_a_full_redis_says_busy_keeps_what_it_accepted_and_drains(own):
    clip, (pid,), pushed = to_wav(noisy("gear up", 20), 16_000), own.pids("capture"), []
    own.db.config_set("maxmemory", own.db.info("memory")["used_memory"] + (16 << 20))
    own.send(pid, signal.SIGSTOP)
    try:
        with pytest.raises(redis.exceptions.OutOfMemoryError):  # noqa: PT012
            while True:
                pushed.append(own.push(clip, vocab=VOCAB).decode())
        own.db.config_set("maxmemory", own.db.info("memory")["used_memory"] - (1 << 20))
        assert own.client.recognize(VOCAB, clip).error.code == "busy"
        time.sleep(Capture.tick_s)  # So that it looks at the memory on waking, before the backlog is gone.
    finally:
        own.send(pid, signal.SIGCONT)
    results = {result.id: result.best or result.error.code for result in own.await_results(len(pushed))}
    own.db.config_set("maxmemory", "1gb")
    outcomes = [results[entry] for entry in pushed]
    assert set(outcomes) == {"gear up", "busy"}
    assert outcomes[:64] == ["gear up"] * 64
    assert outcomes[-1] == "busy"
