import numpy as np

from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ
from tests.support.microphone import with_microphone
from tests.support.stack import wait_for
from tests.support.takes import VOCAB, new_takes, spoken, take_folder, try_file
from tests.support.tools import sayagain, user_env


def test_enroll_without_waiting_leaves_the_hybrid_training_behind_it(home, tmp_path):
    takes = take_folder(tmp_path / "takes", ["gear down", "gear up"])
    (takes / "gear down" / "notes.txt").write_text("a little hoarse")
    done = sayagain("enroll", takes, "--vocab", VOCAB, "--no-wait", env=user_env(home.store.path))
    assert 'Added 5 takes to "cockpit" (5 there already)' in done.stdout, done.stderr
    assert ("training behind it" in done.stdout, "is ready" in done.stdout) == (True, False)
    assert "notes.txt" in done.stderr
    assert home.recognize(VOCAB, try_file("gear down")).best == "gear down"
    wait_for(lambda: home.describe(VOCAB).trained, "the background training")
    hybrid = home.store.manifest(VOCAB).parts["hybrid"]
    assert ("gear down" in hybrid.classes, hybrid.stale) == (True, False)


def test_a_bad_take_is_a_sentence_and_no_traceback(either_env, tmp_path):
    takes = take_folder(tmp_path / "takes", ["gear up"])
    (takes / "gear up" / "6.wav").touch()
    done = sayagain("enroll", takes, "--vocab", "never made", env=either_env)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.splitlines()[-1] == f"sayagain: {takes}/gear up/6.wav is empty: expected an audio file"


def test_record_keeps_whole_takes_and_asks_again_for_a_clipped_one(quick_home, tmp_path):
    good = spoken(["autopilot off"])
    heard = np.concatenate([(good * 30).clip(-1, 1) * (np.abs(good) > 0.01) + good, good, good * 0.7])
    env = with_microphone(user_env(quick_home.store.path), tmp_path, np.stack([0 * heard, heard], axis=1))
    done = sayagain("record", "autopilot off", "--vocab", VOCAB, "--takes", 2, env=env)
    assert "Say it again: the input is clipped" in done.stderr
    assert "Added 2 takes" in done.stdout
    take = quick_home.describe(VOCAB).commands["autopilot off"][0]
    samples = decode(quick_home.take_audio(VOCAB, "autopilot off", take.id)).samples
    assert (samples**2).sum() > 0.99 * (good**2).sum()
    assert quick_home.recognize(VOCAB, try_file("autopilot off", 2)).best == "autopilot off"


def test_record_prompts_the_sentences_whose_words_need_takes(quick_home, tmp_path):
    gear = "language: en\nintents: {gear: {data: [{sentences: ['gear (up|down)']}]}}"
    quick_home.enroll(VOCAB, new_takes(["gear down"], 2), sentences=gear, wait=False)
    env = with_microphone(user_env(quick_home.store.path), tmp_path, spoken(["gear down"], 1.5))
    done = sayagain("record", "--vocab", VOCAB, "--takes", 3, env=env)
    assert '1 of 1: "gear down"' in done.stderr
    takes = quick_home.describe(VOCAB).commands["gear down"]
    assert [take.source for take in takes] == ["file", "file", "microphone"]


def test_record_gives_up_on_a_muted_microphone_and_says_why(tmp_path):
    env = with_microphone(user_env(tmp_path / "home"), tmp_path, np.zeros(RATE_HZ))
    done = sayagain("record", "stop", "--vocab", VOCAB, env=env)
    assert (done.returncode, "not muted" in done.stderr) == (1, True)
