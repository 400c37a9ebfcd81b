import http.server
import resource
import threading

import psutil
import pytest
from rq import Callback, Queue, Webhook

from sayagain.backend import NewTake
from sayagain.errors import SayagainError
from sayagain.evaluation.outcome import Plan
from sayagain.home import Home
from sayagain.queue import keys, requests
from sayagain.queue.async_client import AsyncClient
from sayagain.queue.client import Client
from sayagain.queue.link import Link
from sayagain_services.trainer import publisher
from tests.support.stack import SMALL, Stack, wait_for
from tests.support.takes import COMMANDS, QUICK, VOCAB, new_takes, quiet_home, refusal, try_file

CLIP = try_file("gear up").read_bytes()
GEAR = "language: en\nintents: {gear: {data: [{sentences: ['gear (up|down)']}]}}"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("trainer"), SMALL) as stack:
        stack.client.configure(VOCAB, QUICK)
        stack.progress = []
        stack.enrollment = stack.client.enroll(
            VOCAB, new_takes(), progress=lambda *p: stack.progress.append(p)
        )
        yield stack


def trainer(stack):
    stack.wait_until_ready()
    return psutil.Process(*stack.pids("trainer"))


def test_enrolling_through_redis_fills_the_trainers_home_and_trains(own):
    assert (len(own.enrollment.added), own.enrollment.vocabulary.trained) == (15, True)
    assert own.progress
    assert own.client.vocabularies() == quiet_home(own.home).vocabularies()
    take = own.enrollment.added[0]
    assert own.client.take_audio(VOCAB, take.command, take.id) == new_takes()[0].audio
    assert not any("jaxlib" in mapped.path for mapped in trainer(own).memory_maps())


def test_a_bad_take_is_named_and_adds_nothing(own):
    before = own.client.describe(VOCAB)
    with pytest.raises(SayagainError, match=r"notes\.txt") as raised:
        own.client.enroll(VOCAB, [NewTake("gear up", CLIP), NewTake("gear up", b"text", "notes.txt")])
    assert raised.value.code == "not_audio"
    assert own.client.describe(VOCAB) == before


def test_a_full_disk_refuses_the_takes_and_the_old_model_serves(own):
    before, process = own.client.describe(VOCAB), trainer(own)
    process.rlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))  # No file can grow past this.
    try:
        with pytest.raises(SayagainError) as raised:
            own.client.enroll(VOCAB, [NewTake("gear up", CLIP)])
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert raised.value.code == "disk_full"
    assert own.client.describe(VOCAB) == before == quiet_home(own.home).describe(VOCAB)
    assert own.client.recognize(VOCAB, CLIP).best == "gear up"


def test_a_job_cannot_make_the_trainer_run_anything_else(own, tmp_path):
    called = []

    class Hook(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            called.append(self.path)
            self.send_error(404)

        do_POST = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        hooks = [Webhook(f"http://127.0.0.1:{server.server_port}/", when) for when in ("finished", "failed")]
        extras = {"webhooks": hooks, "on_success": Callback("os.abort"), "on_failure": Callback("os._exit")}
        queue, before = Queue(requests.QUEUE, own.db, serializer=requests.Serializer), own.pids()
        jobs = [
            queue.enqueue("os.mkdir", str(tmp_path / "json"), **extras),
            queue.enqueue(requests.FUNCTION, "no such request", **extras),
        ]
        Queue(requests.QUEUE, own.db).enqueue("os.mkdir", str(tmp_path / "pickle"))
        own.client.export_archive(VOCAB)  # It is behind them in the queue.
        server.shutdown()
    assert [job.get_status() for job in jobs] == ["failed", "finished"]
    assert "PermissionError" in jobs[0].latest_result().exc_string
    assert (list(tmp_path.iterdir()), called, own.pids()) == ([], [], before)


def test_a_killed_trainers_work_is_redone_while_the_last_model_serves(own):
    archive, process, done = own.client.export_archive(VOCAB), trainer(own), []
    process.suspend()
    importing = threading.Thread(target=lambda: done.append(own.client.import_archive("copy", archive)))
    importing.start()
    wait_for(lambda: own.db.hlen(keys.REQUESTS) and own.db.keys("rq:job:*"))
    own.kill("trainer")  # With the request in hand.
    assert own.client.recognize(VOCAB, CLIP).best == "gear up"
    wait_for(lambda: trainer(own).children(), "thorough training")[0].kill()
    importing.join()
    assert done[0].vocabulary.trained
    assert own.client.recognize("copy", CLIP).best == "gear up"
    own.client.remove("copy")
    assert own.client.recognize("copy", CLIP).error.code == "unknown_vocabulary"


def test_a_request_is_tried_again_if_its_trainer_dies_in_the_middle(own):
    done, queue = [], Queue(requests.QUEUE, own.db, serializer=requests.Serializer)
    creating = threading.Thread(target=lambda: done.append(own.client.create("again")))
    with quiet_home(own.home).store.editing("again"):  # The trainer waits for this lock.
        creating.start()
        wait_for(lambda: own.db.zcard(queue.started_job_registry.key), "the job to begin")
        own.kill("trainer")
    creating.join()
    assert [info.name for info in done] == ["again"]
    own.client.remove("again", purge=True)


def test_changes_made_in_the_home_folder_are_published(own):
    home = quiet_home(own.home)
    home.configure("local", QUICK)
    home.enroll("local", new_takes(COMMANDS[:2], 2), wait=False)
    wait_for(lambda: own.client.recognize("local", CLIP).best == "gear up")
    home.remove("local")
    wait_for(lambda: [info.name for info in own.client.vocabularies()] == [VOCAB])


def test_every_change_is_the_same_through_redis_and_shows_at_once(own):
    client, local = own.client, quiet_home(own.home)
    client.configure("draft", QUICK)
    client.add_commands("draft", iter(["stop"]), typed=False)
    takes = client.enroll("draft", new_takes(["gear up", "gear down"], 2), sentences=GEAR, wait=False).added
    client.move_take("draft", "gear up", takes[0].id, "stop", wait=False)
    client.rename_command("draft", "stop", "halt", wait=False)
    client.rename("draft", "Final")
    assert (client.names(), client.sentences("Final")) == (["Final", VOCAB], GEAR)
    assert refusal(client.sentences, "draft").code == "unknown_vocabulary"
    removal = client.remove("Final", n_takes=4)
    assert client.removals("Final") == local.removals("Final") == [removal]
    assert client.restore("Final").commands == local.describe("Final").commands
    assert client.recognize("Final", try_file("gear down")).vocab == "Final"
    assert refusal(client.remove, "Final", n_takes="all").code == "bad_setting"
    assert refusal(client.create, "a\udcff").code == "bad_name"
    client.remove("Final", purge=True)
    assert (client.removals("Final"), own.db.hlen(keys.REQUESTS)) == ([], 0)


def test_an_evaluation_and_the_history_go_through_redis(own):
    client = own.client
    assert client.evaluate(VOCAB, Plan(snrs_db=(), folds=2)).summary.tested == 15
    client.configure(VOCAB, {"history": {"keep": 1, "audio": True}})
    result = client.recognize(VOCAB, CLIP, private=True)
    (entry,) = wait_for(lambda: client.history(VOCAB), "the history")
    assert entry.result.confidence == result.confidence
    assert client.recognize(VOCAB, client.history_audio(VOCAB, entry.id)).best == "gear up"
    client.configure(VOCAB, {"history": None})
    assert client.history(VOCAB) == []


def test_the_trainer_calls_only_what_teaching_declares(own):
    assert refusal(requests.ask, own.client.link, "tidy", {}).code == "bad_entry"
    assert all(hasattr(kind, name) for name in requests.METHODS for kind in (Home, Client, AsyncClient))


def test_removing_a_command_under_load_drops_nothing_and_it_is_never_returned_again(own):
    mark, voter = own.mark(), psutil.Process(*own.pids("gmm"))
    voter.suspend()  # So that clips are in flight, pinned to the old model.
    try:
        pushed = [own.push(CLIP, vocab=VOCAB).decode() for _ in range(150)]
        wait_for(lambda: own.db.xlen(keys.FRAMES))
        own.client.remove(VOCAB, "gear up")
    finally:
        voter.resume()
    results = own.await_results(len(pushed), mark)
    assert sorted(result.id for result in results) == sorted(pushed)
    assert len({result.version for result in results}) > 1
    assert not any(result.error or result.missing for result in results)
    assert not any("gear up" in (r.command, r.best, r.runner_up, *r.votes.values()) for r in results)


def test_an_old_model_leaves_redis_only_when_nothing_can_be_pinned_to_it(home, redis_url, monkeypatch):
    link = Link(redis_url)
    publishing = publisher.Publisher(link, home)
    publishing.scan()
    home.configure(VOCAB, QUICK, wait=False)
    publishing.scan()
    link("XADD", keys.CLIPS, "1-0", "ticket", "from long ago")
    monkeypatch.setattr(publisher, "RETIRE_S", 1e-9)
    for _ in range(2):
        publishing.retire()
    assert link("HLEN", keys.MANIFESTS) == 2
    link("DEL", keys.CLIPS)
    publishing.retire()
    assert (link("HLEN", keys.MANIFESTS), link("HLEN", keys.PARTS)) == (1, 2)
