import time

from sayagain.audio.signal import RATE_HZ, PcmFormat
from sayagain.audio.wav import to_pcm
from tests.support.takes import COMMANDS, VOCAB, contents, refusal, spoken, try_file


def hear(home, commands=COMMANDS):
    return list(home.recognize_all(VOCAB, map(try_file, commands)))


def sounds(home):
    return list(home.store.path.rglob("*.wav"))


def test_nothing_is_kept_unless_asked_and_no_audio_unless_that_is_asked_too(quick_home):
    before = contents(quick_home.store.path)
    hear(quick_home)
    assert contents(quick_home.store.path) == before
    assert quick_home.configure(VOCAB, {"history": {"keep": 2}}, wait=False).trained
    results = hear(quick_home)
    entries = quick_home.history(VOCAB)
    assert ([entry.result for entry in entries], sounds(quick_home)) == (results[:0:-1], [])
    assert refusal(quick_home.history_audio, VOCAB, entries[0].id).code == "no_audio"
    assert refusal(quick_home.history_audio, VOCAB, "../vocabulary").code == "unknown_entry"


def test_an_utterance_that_was_heard_live_becomes_a_take(quick_home):
    quick_home.configure(VOCAB, {"history": {"keep": 5, "audio": True}})
    list(quick_home.listen(VOCAB, [to_pcm(spoken(["gear down"]))], PcmFormat(RATE_HZ)))
    (entry,) = quick_home.history(VOCAB)
    (take,) = quick_home.correct(VOCAB, entry.id, "gear down", speaker="pilot").added
    assert (take.source, take.speaker) == ("history", "pilot")
    assert quick_home.history(VOCAB)[0].corrected == "gear down"
    assert hear(quick_home, ["gear down"])[0].best == "gear down"


def test_history_is_erased_by_request_by_age_and_by_turning_it_off(quick_home, monkeypatch):
    quick_home.configure(VOCAB, {"history": {"keep": 5, "audio": True, "hours": 1}})
    hear(quick_home)
    quick_home.clear_history(VOCAB, quick_home.history(VOCAB)[0].id)
    assert len(sounds(quick_home)) == 2
    quick_home.configure(VOCAB, {"history": {"audio": False}})
    assert (sounds(quick_home), len(quick_home.history(VOCAB))) == ([], 2)
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    quick_home.tidy()
    assert contents(quick_home.store.folder(VOCAB) / "history") == {}


def test_no_archive_turns_a_history_on(quick_home):
    quick_home.configure(VOCAB, {"history": {"keep": 5, "audio": True}})
    copy = quick_home.import_archive("copy", quick_home.export_archive(VOCAB), wait=False).vocabulary
    assert copy.history.keep == 0
