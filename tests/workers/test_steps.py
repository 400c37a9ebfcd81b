"""The script of a hop, on a real Redis, with this test playing the workers."""

import pytest

from sayagain.queue import keys
from sayagain.queue.link import Link, entries, read_entries
from sayagain.queue.messages import Ticket
from sayagain.result import Result
from sayagain_services.workers import steps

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


def test_dead_letters_keep_to_their_limit(link):
    for _ in range(keys.KEPT_DEAD_LETTERS + 2):
        write(link, "vote", take(link, "vote", "a", "b"), steps.answer(Ticket(id="a"), Result(), "bury"))
    assert link("XLEN", keys.DEAD) == keys.KEPT_DEAD_LETTERS
