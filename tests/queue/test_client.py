import asyncio
import time
from itertools import islice

import numpy as np
import pytest
from msgspec.structs import replace

from sayagain import limits
from sayagain.audio.signal import PcmFormat
from sayagain.audio.wav import to_pcm, to_wav
from sayagain.backend import NewTake
from sayagain.demo import SENTENCES
from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.async_client import AsyncClient
from sayagain.queue.client import Client
from sayagain.voters.table import CORE_VOTERS
from tests.support.sentences import GRAMMAR, heading, in_a_room
from tests.support.stack import free_port, wait_for
from tests.support.takes import COMMANDS, VOCAB, new_takes, noisy, quiet_home, spoken, try_file

PCM = PcmFormat(16_000)


def unlabelled(results):
    return [replace(result, id=None, stream=None, heard_at=None, expires_at=None) for result in results]


def in_chunks(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def test_files_get_the_same_results_as_in_process_and_in_order(stack, trained_home, tmp_path):
    (tmp_path / "notes.wav").write_text("not audio")
    files = [
        *(to_wav(noisy(command, 6), 16_000) for command in COMMANDS),
        tmp_path / "notes.wav",
        tmp_path / "absent.wav",
        b"",
        to_wav(0 * noisy("gear up", 6), 16_000),
        *map(try_file, COMMANDS),
    ] * 12
    results = list(stack.client.recognize_all(VOCAB, files))
    assert unlabelled(results) == list(trained_home.recognize_all(VOCAB, files))
    assert [result.best for result in results[-3:]] == list(COMMANDS)
    assert set(results[-1].votes) == set(CORE_VOTERS)
    wait_for(stack.is_drained)


@pytest.mark.parametrize(
    "asked",
    [{"voters": ["hybrid"]}, {"voters": ["hmm", "dtw"]}, {"voters": ["oracle"]}, {"noise_channel": 3}],
    ids=str,
)
def test_options_mean_what_they_do_in_process(stack, trained_home, asked):
    through, direct = (b.recognize(VOCAB, try_file("gear up"), **asked) for b in (stack.client, trained_home))
    assert unlabelled([through]) == [direct]


def test_an_unknown_vocabulary_is_named(stack):
    assert stack.client.recognize("galley", try_file("gear up")).error.code == "unknown_vocabulary"
    with pytest.raises(SayagainError, match='no vocabulary "galley"'):
        list(stack.client.listen("galley", [], PCM))


def test_only_results_that_are_not_private_reach_followers(stack):
    following = stack.client.results()
    for name, private in (("a", False), ("b", True), ("c", False)):
        assert stack.client.recognize(VOCAB, try_file("gear up"), id=name, private=private).id == name
    assert [result.id for _, result in islice(following, 2)] == ["a", "c"]


@pytest.mark.parametrize("chunk_bytes", [3200, 1001, 10**7])
def test_a_stream_gets_the_same_results_as_in_process(stack, trained_home, chunk_bytes):
    pcm = to_pcm(spoken(COMMANDS))
    results = list(
        stack.client.listen(VOCAB, in_chunks(pcm, chunk_bytes), PCM, live=False, name="cabin", private=True)
    )
    assert unlabelled(results) == list(trained_home.listen(VOCAB, [pcm], PCM, live=False))
    assert set(COMMANDS) <= {result.best for result in results}
    assert {(result.stream, result.expires_at) for result in results} == {("cabin", None)}
    wait_for(stack.is_drained)


def test_whatever_may_act_has_a_deadline(stack):
    mark, pcm = stack.mark(), to_pcm(spoken(["gear up"]))
    stack.push(try_file("gear up").read_bytes(), vocab=VOCAB, stream="cabin")
    stack.await_results(1, mark)
    list(stack.client.listen(VOCAB, [pcm], PCM, live=False, name="cabin"))
    for result in stack.await_results(2, mark):
        assert (result.command, result.stream) == ("gear up", "cabin")
        assert result.expires_at == pytest.approx(time.time() + 30, abs=30)


def test_two_streams_of_one_name_are_not_mixed(stack):
    async def main():
        async with (
            AsyncClient(stack.url) as client,
            client.stream(VOCAB, PCM, name="cabin") as one,
            client.stream(VOCAB, PCM, name="cabin") as other,
        ):
            sources = (in_chunks(to_pcm(spoken([command])), 3200) for command in COMMANDS[:2])
            for chunks in zip(*sources, strict=False):
                for stream, chunk in zip((one, other), chunks, strict=True):
                    await stream.send(chunk)
            for stream in (one, other):
                await stream.end()
            return [(result.stream, result.best) for stream in (one, other) async for result in stream]

    assert asyncio.run(main()) == [("cabin", command) for command in COMMANDS[:2]]


def test_a_clip_takes_less_than_five_times_its_size_out_of_redis(stack):
    """The sizes are those of a word with a second of noise round it."""
    clips = [to_wav(noisy(command, 6), 16_000) for command in COMMANDS] * 10
    list(stack.client.recognize_all(VOCAB, clips[:1]))  # The voters fetch their models.
    before = stack.db.info("stats")["total_net_output_bytes"]
    list(stack.client.recognize_all(VOCAB, clips))
    assert stack.db.info("stats")["total_net_output_bytes"] - before < 5 * sum(map(len, clips))


def test_a_voter_that_reads_the_waveform_gets_it(stack):
    vocab, settings = "variants", {"voters": ["dtw", "hmm", "kohonen"], "kohonen": {"wavelets": "levels"}}
    stack.client.configure(vocab, settings)
    stack.client.enroll(vocab, new_takes(count=2))
    home = quiet_home(stack.home)
    assert stack.client.manifest(vocab).reads_waveform
    through, direct = (b.recognize(vocab, try_file("gear up"), private=True) for b in (stack.client, home))
    stack.client.remove(vocab, purge=True)
    assert unlabelled([through]) == [direct]


def test_a_sentence_with_a_pause_in_it_is_heard_as_in_process(stack):
    vocab, home = "headings", quiet_home(stack.home)
    takes = [NewTake(path.parent.name, path.read_bytes()) for path in sorted(SENTENCES.glob("*/1.flac"))]
    stack.client.configure(vocab, {"voters": ["dtw", "hmm"]})
    stack.client.enroll(vocab, takes, sentences=GRAMMAR)
    said = heading("two seven zero")
    between_s = home.recognize(vocab, to_wav(said)).words[1].start_s
    before, after = np.split(said, [round(16_000 * between_s)])
    pcm = to_pcm(in_a_room(1.0, before, 0.9, after, 2.0).samples)
    through, direct = (
        unlabelled(backend.listen(vocab, in_chunks(pcm, 3200), PCM, live=False))
        for backend in (stack.client, home)
    )
    stack.client.remove(vocab, purge=True)
    assert through == direct
    assert [result.text for result in through] == ["heading two seven zero"]


def test_a_source_that_fails_ends_its_stream_and_raises(stack):
    def source():
        yield to_pcm(spoken(["gear up"]))
        raise OSError("unplugged")

    heard = []
    with pytest.raises(OSError, match="unplugged"):
        heard.extend(result.best for result in stack.client.listen(VOCAB, source(), PCM))
    assert "gear up" in heard
    wait_for(stack.is_drained)


def test_many_calls_and_streams_share_one_async_client(stack, trained_home):
    async def hear(client, command):
        async with client.stream(VOCAB, PCM, live=False) as stream:
            for chunk in in_chunks(to_pcm(spoken([command])), 3200):
                await stream.send(chunk)
            await stream.end()
            return [result async for result in stream]

    async def main():
        async with AsyncClient(stack.url, timeout_s=120) as client:
            assert (await client.describe(VOCAB)).trained
            mark = await client.newest_result()
            clips = await asyncio.gather(*(client.recognize(VOCAB, try_file(c)) for c in COMMANDS * 10))
            streams = await asyncio.gather(*(hear(client, command) for command in COMMANDS * 3))
            async for _, followed in client.results(mark):
                return clips, streams, followed

    clips, streams, followed = asyncio.run(main())
    assert [result.best for result in clips] == list(COMMANDS * 10)
    assert followed in clips
    for command, results in zip(COMMANDS * 3, streams, strict=True):
        assert unlabelled(results) == list(
            trained_home.listen(VOCAB, [to_pcm(spoken([command]))], PCM, live=False)
        )


def test_releasing_push_to_talk_gives_the_result_while_the_stream_stays_open(stack):
    async def main():
        async with AsyncClient(stack.url) as client, client.stream(VOCAB, PCM) as stream:
            await stream.send(to_pcm(spoken(["gear up"], pause_s=0.0)))
            await stream.send(b"")
            return await anext(aiter(stream))

    result = asyncio.run(main())
    assert result.best == "gear up"
    assert result.expires_at is not None
    wait_for(stack.is_drained)


def test_a_stream_past_the_limit_is_refused(stack):
    stack.db.hset(
        keys.OWNERS, mapping=(taken := {f"s{n}": stack_owner(stack) for n in range(limits.MAX_STREAMS)})
    )
    try:
        with pytest.raises(SayagainError, match="live streams"):
            list(stack.client.listen(VOCAB, [], PCM))
        mark = stack.mark()
        stack.db.xadd(keys.LIVE + "extra", {"seq": 0, "vocab": VOCAB, "rate": 16_000, "end": 1})
        assert stack.await_results(1, mark)[0].error.code == "too_many"
    finally:
        stack.db.hdel(keys.OWNERS, *taken)


def stack_owner(stack):
    return next(worker.name for worker in stack.client.status().workers if worker.stage == "endpoint")


@pytest.mark.parametrize("turns", range(12))
def test_an_async_client_closes_whatever_it_is_in_the_middle_of(stack, turns):
    async def main():
        client = AsyncClient(stack.url)
        await client.ping()
        ping = asyncio.create_task(client.ping())
        for _ in range(1 + turns):
            await asyncio.sleep(0)
        await asyncio.wait([asyncio.create_task(client.close()), ping], timeout=60)
        return ping.done() and ping.exception(), asyncio.all_tasks() - {asyncio.current_task()}

    error, running = asyncio.run(main())
    assert error is None or error.code == "unavailable"
    assert not running


def test_no_redis_is_an_error_that_says_so():
    client = Client(f"redis://127.0.0.1:{free_port()}")
    assert client.recognize(VOCAB, b"audio").error.code == "unavailable"
    with pytest.raises(SayagainError, match="sayagain up"):
        client.vocabularies()
    with pytest.raises(SayagainError, match="not a Redis URL"):
        Client("localhost:6379")


def test_no_workers_is_an_error_that_names_them(redis_url):
    results = list(Client(redis_url, timeout_s=0.5).recognize_all(VOCAB, [b"audio"] * 200))
    assert len(results) == 200
    assert all("no worker is running for capture" in result.error.message for result in results)
