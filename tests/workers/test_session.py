"""A live stream's state, with a list in place of Redis."""

from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayagain.audio.wav import to_pcm
from sayagain.endpoint.utterance import Utterance
from sayagain.queue.link import Entry
from sayagain.queue.messages import Ticket, unpack
from sayagain_services.config import Config
from sayagain_services.workers.session import HOPELESS_S, Checkpoint, Session
from tests.support.takes import COMMANDS, VOCAB, spoken

HEADER = {b"vocab": VOCAB.encode(), b"rate": b"16000"}


@pytest.fixture(scope="module")
def session(trained_home):
    manifest = trained_home.store.manifest(VOCAB)
    catalog = SimpleNamespace(newest=lambda vocab: ("1:model", manifest), patience=lambda reference: None)
    return lambda saved=None: Session(b"mic", saved, catalog, Config())


@pytest.fixture(scope="module")
def chunks():
    """100 ms each, cut in the middle of a sample. The first alone has the options."""
    pcm = to_pcm(spoken(COMMANDS))
    return [
        Entry(
            b"%d-0" % (1000 + 100 * n),
            {b"seq": b"%d" % n, b"pcm": pcm[max(0, at - 1) : at + 3199], **({} if n else HEADER)},
        )
        for n, at in enumerate(range(0, len(pcm), 3200))
    ]


def hear(session, chunks, wait_s=0.0):
    for chunk in chunks:
        session.take(chunk, chunk.time_s, chunk.time_s + wait_s)
    return session.steps


def spans(steps):
    heard = [unpack(step.row["body"], Utterance).heard for step in steps if step.row["action"] == "send"]
    return [(one.start_s, one.end_s) for one in heard]


def errors(steps):
    return [step.result.error.code for step in steps if step.result]


@settings(max_examples=15)
@given(st.floats(0.02, 0.98))
def test_a_successor_sends_each_utterance_that_is_left_and_no_other(session, chunks, share):
    whole, first, stop = spans(hear(session(), chunks)), session(), int(share * len(chunks))
    sent = hear(first, chunks[:stop])
    keep, saved = first.save()
    kept = [chunk for chunk in chunks if chunk.time_s >= Entry(keep, {}).time_s]
    sent = sent + hear(session(unpack(saved, Checkpoint)), kept)
    assert len(kept) - len(chunks[stop:]) < 50
    assert spans(sent) == [pytest.approx(span, abs=0.15) for span in whole]
    assert len({unpack(step.row["ticket"], Ticket).id for step in sent}) == len(whole) >= len(COMMANDS)


def test_a_chunk_sent_twice_is_heard_once(session, chunks):
    twice = [chunks[0], *(chunk for chunk in chunks[1:] for _ in range(2))]
    assert spans(hear(session(), twice)) == spans(hear(session(), chunks))


def test_a_gap_is_reported_and_nothing_is_joined_across_it(session, chunks):
    start_s, end_s = spans(hear(session(), chunks))[-1]
    lost = round(5 * (start_s + end_s))
    sent = hear(session(), chunks[:lost] + chunks[lost + 1 :])
    assert errors(sent) == ["lost_audio"]
    assert not any(start < lost / 10 - 0.01 and end > lost / 10 for start, end in spans(sent))


def test_a_worker_far_behind_skips_to_the_present(session, chunks):
    behind = session()
    hear(behind, chunks[:-5], wait_s=HOPELESS_S + 1)
    assert (errors(hear(behind, chunks[-5:])), spans(behind.steps)) == (["lost_audio"], [])


def test_an_utterance_expires_from_when_its_last_chunk_was_heard(session, chunks):
    late = [Entry(chunk.id, chunk.fields | {b"age_s": b"0.5"}) for chunk in chunks]
    row = hear(session(), late)[0].row
    emitted_s = unpack(row["body"], Utterance).heard.emitted_s
    assert unpack(row["ticket"], Ticket).expires_at == pytest.approx(1 + emitted_s - 0.5 + 2, abs=0.11)


def arriving(chunks, times_s):
    return [
        Entry(b"%d-%d" % (1000 * at, n), c.fields)
        for n, (c, at) in enumerate(zip(chunks, times_s, strict=True))
    ]


@pytest.mark.parametrize("handed_over", [False, True])
def test_a_backlog_keeps_its_age_whoever_hears_it(session, chunks, handed_over):
    """The sender stalls for 20 s after half a second, and says nothing of it."""
    stalled = arriving(chunks, [1 + n / 10 if n < 5 else 21.5 for n in range(len(chunks))])
    listener = session()
    if handed_over:
        hear(listener, stalled[:45])
        keep, saved = listener.save()
        stalled = [
            chunk
            for chunk in stalled
            if chunk.time_s > 21 and int(chunk.fields[b"seq"]) >= int(keep.split(b"-")[1])
        ]
        listener = session(unpack(saved, Checkpoint))
    row = hear(listener, stalled)[-1].row
    emitted_s = unpack(row["body"], Utterance).heard.emitted_s
    assert unpack(row["ticket"], Ticket).heard_at == pytest.approx(1 + emitted_s, abs=0.3)


def test_a_backlog_that_comes_as_one_chunk_keeps_its_age(session, chunks):
    rest = Entry(b"20000-0", {b"seq": b"1", b"pcm": b"".join(chunk.fields[b"pcm"] for chunk in chunks[1:])})
    row = hear(session(), [chunks[0], rest])[0].row
    emitted_s = unpack(row["body"], Utterance).heard.emitted_s
    assert unpack(row["ticket"], Ticket).heard_at == pytest.approx(1 + emitted_s, abs=0.3)


def test_a_recording_has_a_deadline_only_if_it_may_act(session, chunks):
    def deadline(**fields):
        first = Entry(chunks[0].id, chunks[0].fields | {name.encode(): text for name, text in fields.items()})
        ticket = unpack(hear(session(), [first, *chunks[1:30]])[0].row["ticket"], Ticket)
        return ticket.expires_at and round(ticket.expires_at - ticket.heard_at)

    assert (deadline(live=b"0"), deadline(live=b"0", private=b"1"), deadline(private=b"1")) == (10, None, 2)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({b"rate": b"fast"}, "bad_entry"),
        ({b"rate": b"100"}, "unsupported_audio"),
        ({b"seq": b"-1"}, "bad_entry"),
    ],
)
def test_a_bad_stream_gets_one_error_and_chunk_zero_begins_afresh(session, chunks, change, code):
    listener = session()
    sent = hear(listener, [Entry(b"999-0", chunks[0].fields | change), *chunks[1:]])
    assert (errors(sent), spans(sent)) == ([code], [])
    assert spans(hear(listener, chunks)) == spans(hear(session(), chunks))


def test_raw_pcm_with_no_rate_is_refused(session):
    (step,) = hear(session(), [Entry(b"1-0", {b"seq": b"0", b"vocab": b"cockpit", b"pcm": bytes(320)})])
    assert "`rate`" in step.result.error.message
