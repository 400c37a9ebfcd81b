"""The script of a hop, on a real Redis, with this test playing the workers."""

import numpy as np
import pytest

from sayagain.backend import HistorySettings
from sayagain.endpoint.utterance import Heard, Utterance
from sayagain.queue import history, keys
from sayagain.queue.link import Link, entries, read_entries
from sayagain.queue.messages import Ticket, pack
from sayagain.result import Result
from sayagain_services.workers import steps
from tests.support.takes import refusal

ACCEPTED = Result(id="a", vocab="v", command="gear up", best="gear up")
BALLOT = Ticket(id="a", vocab="v", voters=("gmm", "hmm"))


@pytest.fixture
def link(redis_url):
    link = Link(redis_url)
    link.run(*(("XGROUP", "CREATE", stream, stage, 0, "MKSTREAM") for stage, stream in keys.SOURCES.items()))
    return link


def take(link, stage, *fields):
    if fields:
        link("XADD", keys.SOURCES[stage], "*", *fields)
    reply = link("XREADGROUP", "GROUP", stage, "me", "COUNT", 1, "STREAMS", keys.SOURCES[stage], ">")
    return read_entries(reply)[0].id


def write(link, stage, entry_id, step, generation=None):
    return link(*steps.hop(stage, generation, [(entry_id, step)]))[2][0]


def test_only_the_first_to_finish_an_entry_writes(link):
    entry, step = take(link, "vote", "a", "b"), steps.answer(Ticket(id="a", reply="mine/7"), ACCEPTED)
    assert [write(link, "vote", entry, step) for _ in range(2)] == [steps.WRITTEN, steps.TOO_LATE]
    assert (link("XLEN", keys.RESULTS), link("XLEN", keys.BALLOTS)) == (1, 0)
    (reply,) = entries(link("XRANGE", keys.REPLY + "mine", "-", "+"))
    assert reply.fields == {b"to": b"7", b"json": ACCEPTED.to_json()}
    assert link("TTL", keys.REPLY + "mine") > 0


def test_an_entry_that_was_refused_as_busy_is_not_answered_again(link):
    entry, ticket = take(link, "capture", "a", "b"), Ticket(id="a")
    assert write(link, "capture", entry, steps.answer(ticket, Result(), "shed")) == steps.WRITTEN
    assert write(link, "capture", entry, steps.send(keys.CLIPS, b"", 0)) == steps.TOO_LATE
    assert (link("XLEN", keys.RESULTS), link("XLEN", keys.CLIPS)) == (1, 0)


def test_a_decision_is_void_once_the_models_change_or_its_time_is_up(link):
    link("SET", keys.GENERATION, "new")
    entry, ticket = take(link, "vote", "a", "b"), Ticket(id="a")
    expired = steps.answer(Ticket(id="a", live=True, expires_at=link.now_s() - 1), ACCEPTED)
    assert write(link, "vote", entry, expired, b"new") == steps.OUTDATED
    assert write(link, "vote", entry, steps.answer(ticket, ACCEPTED), b"old") == steps.OUTDATED
    assert write(link, "vote", entry, steps.answer(ticket, ACCEPTED), b"new") == steps.WRITTEN
    assert link("XLEN", keys.RESULTS) == 1


def test_the_last_score_closes_the_ballot_and_takes_the_audio_away(link):
    write(link, "features", take(link, "features", "a", "b"), steps.poll(BALLOT, 1, 2, None, waveform=False))
    for voter, step in (("dtw", steps.ABSTAIN), ("gmm", steps.score(3)), ("hmm", steps.score(4))):
        assert (link("XLEN", keys.FRAMES), link("XLEN", keys.BALLOTS)) == (1, 0)
        write(link, voter, take(link, voter), step)
    (ballot,) = entries(link("XRANGE", keys.BALLOTS, "-", "+"))
    assert (ballot.fields[b"gmm"], ballot.fields[b"hmm"]) == (b"\x03", b"\x04")
    assert (link("XLEN", keys.FRAMES), link("ZCARD", keys.POLLS), link("KEYS", keys.BALLOT + "*")) == (
        0,
        0,
        [],
    )


def test_an_optional_voter_gets_only_the_utterances_that_it_is_asked_about(link):
    own = keys.SOURCES["encoder"]
    for voters in (("gmm",), ("gmm", "encoder")):
        step = steps.poll(Ticket(id="a", vocab="v", voters=voters), 1, 2, None, waveform=False)
        write(link, "features", take(link, "features", "a", "b"), step)
    assert (link("XLEN", keys.FRAMES), link("XLEN", own)) == (2, 1)
    for voter in ("gmm", "gmm", "encoder"):
        write(link, voter, take(link, voter), steps.score(3))
    assert [link("XLEN", key) for key in (keys.FRAMES, own, keys.BALLOTS)] == [0, 0, 2]


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        (HistorySettings(), []),
        (HistorySettings(keep=5), [None]),
        (HistorySettings(keep=5, audio=True), [[0.25, 0.5]]),
    ],
)
@pytest.mark.parametrize("waveform", [False, True])
def test_an_utterance_leaves_only_what_its_history_asks_for(link, settings, kept, waveform):
    history.want(link, "v", settings)
    audio = pack(Utterance(Heard(), np.float32([0.25, 0.5]), np.float32([0]), 8000))
    write(
        link,
        "features",
        take(link, "features", "body", audio),
        steps.poll(BALLOT, 1, 2, None, waveform=waveform),
    )
    (ballot,) = link("KEYS", keys.BALLOT + "*")
    assert link("HEXISTS", ballot, "audio") == (waveform or settings.audio)
    for voter in BALLOT.voters:
        write(link, voter, take(link, voter), steps.score(3))
    assert (b"audio" in entries(link("XRANGE", keys.BALLOTS, "-", "+"))[0].fields) == settings.audio
    write(link, "vote", take(link, "vote"), steps.answer(BALLOT, ACCEPTED))
    remembered = list(history.drain(link))
    assert [None if one.samples is None else list(one.samples) for one in remembered] == kept
    assert all(one.result == ACCEPTED for one in remembered)
    assert list(history.drain(link)) == []


def test_a_step_that_has_nowhere_to_go_leaves_its_entry_whole(link):
    link("SET", keys.RESULTS, "text")
    entry = take(link, "vote", "a", "b")
    assert refusal(write, link, "vote", entry, steps.answer(BALLOT, ACCEPTED)).code == "redis_error"
    link("DEL", keys.RESULTS)
    assert write(link, "vote", entry, steps.answer(BALLOT, ACCEPTED)) == steps.WRITTEN


def test_dead_letters_keep_to_their_limit(link):
    for _ in range(keys.KEPT_DEAD_LETTERS + 2):
        write(link, "vote", take(link, "vote", "a", "b"), steps.answer(Ticket(id="a"), Result(), "bury"))
    assert link("XLEN", keys.DEAD) == keys.KEPT_DEAD_LETTERS
