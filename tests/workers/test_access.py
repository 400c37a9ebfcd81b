"""The workers under the access rules that the manual gives, and under too few."""

from urllib.parse import urlsplit

import pytest

from sayagain.audio.signal import PcmFormat
from sayagain.audio.wav import to_pcm
from sayagain.queue import keys
from sayagain.queue.link import Link
from sayagain_services import dead_letters, nursery, overview
from sayagain_services.stages import MISCONFIGURED
from tests.support.pages import block, run_block
from tests.support.servers import Receiver, await_outlets
from tests.support.stack import SMALL, Stack, wait_for
from tests.support.takes import VOCAB, new_takes, spoken, try_file
from tests.support.tools import user_env


@pytest.fixture
def user_url(redis_url, tmp_path):
    env = user_env(tmp_path, ADMIN_URL=redis_url, PASSWORD="secret")
    assert run_block(block("docs/queue.md", "ACL SETUSER", "bash"), "sh", cwd=tmp_path, env=env) == "OK\n"
    return f"redis://sayagain:secret@127.0.0.1:{urlsplit(redis_url).port}"


def test_the_documented_rules_allow_all_that_sayagain_does(redis_url, user_url, quick_home):
    with Receiver() as hook:
        stack = Stack(quick_home.store.path, (*SMALL, "outlets"), {"SAYAGAIN_WEBHOOK_URL": hook.url})
        stack.url = user_url
        with stack:
            client = stack.client
            await_outlets(stack.db, 1)
            client.configure(VOCAB, {"history": {"keep": 5, "audio": True}})
            client.enroll(VOCAB, new_takes(["autopilot off"], 3))
            assert client.recognize(VOCAB, try_file("gear up")).best == "gear up"
            heard = client.listen(VOCAB, [to_pcm(spoken(["flaps down"]))], PcmFormat(16_000))
            assert [result.best for result in heard] == ["flaps down"]
            assert next(client.results("0"))[1].best == "gear up"
            wait_for(lambda: len(client.history(VOCAB)) == 2 and hook.taken, "the history and the webhook")
            stack.db.xadd(keys.BALLOTS, {"ticket": b"\x82\xa2id\xa1a\xa6format\x63"})
            dead_letters.replay(client.link, *wait_for(lambda: list(dead_letters.letters(client.link))))
            wait_for(lambda: [w.voters for w in client.status().workers if w.voters] == [("gmm", "hmm")])
            assert overview.recent_results(client.link).count >= 3
            client.remove(VOCAB)
    assert Link(redis_url)("ACL", "LOG") == []


@pytest.mark.parametrize(
    ("fault", "said"),
    [(("ACL", "SETUSER", "sayagain", "-xreadgroup"), "refused"), (("SET", keys.CLIPS, "text"), "WRONGTYPE")],
    ids=["a missing right", "a key of the wrong type"],
)
def test_a_worker_stops_and_says_why_when_waiting_cannot_help(redis_url, user_url, tmp_path, fault, said):
    Link(redis_url)(*fault)
    with (tmp_path / "log").open("wb") as log:
        env = user_env(tmp_path, SAYAGAIN_REDIS_URL=user_url)
        process = nursery.spawn(nursery.worker_command("endpoint"), env, log)
        try:
            assert wait_for(process.poll, "the worker to stop") == MISCONFIGURED
        finally:
            process.kill()
    assert said in (tmp_path / "log").read_text()
