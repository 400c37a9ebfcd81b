"""The page's example, and the same sentences through real workers."""

import re
import shutil

import pytest

from sayagain.audio.signal import RATE_HZ, PcmFormat
from sayagain.audio.wav import to_pcm, to_wav
from sayagain.demo import HEADINGS, SENTENCES
from sayagain.vocabulary.folder import scan_folder
from tests.support.pages import block, run_block
from tests.support.sentences import QUICK, heading, in_a_room
from tests.support.takes import quiet_home
from tests.support.tools import user_env


@pytest.mark.parametrize(("page", "vocab"), [("README.md", "autopilot"), ("docs/sentences.md", "cockpit")])
def test_the_page_leads_from_a_file_to_a_result(tmp_path, page, vocab):
    shutil.copytree(SENTENCES, tmp_path / "headings")
    (tmp_path / "headings" / "sentences.yaml").write_text(block(page, "intents:", "yaml"))
    shutil.copy(HEADINGS / "heading two seven zero.flac", tmp_path / "turn.wav")
    quiet_home(tmp_path / "home").configure(vocab, {"voters": QUICK.voters})
    output = run_block(block(page, "sayagain enroll headings"), cwd=tmp_path, env=user_env(tmp_path / "home"))
    assert re.sub(r"\d+%", "", block(page, "turn.wav:", "text")) in re.sub(r"\d+%", "", output)


@pytest.fixture(params=["in process", "through workers"])
def backend(request, tmp_path):
    backend = (
        quiet_home(tmp_path) if request.param == "in process" else request.getfixturevalue("stack").client
    )
    backend.configure("headings", {"voters": QUICK.voters})
    backend.enroll("headings", scan_folder(SENTENCES))
    yield backend
    backend.remove("headings")


def test_slots_come_from_a_file_and_from_a_stream_that_pauses(backend):
    speech = heading("two seven zero")
    pushed = backend.recognize("headings", to_wav(speech))
    assert (pushed.command, pushed.slots, len(pushed.words)) == ("heading", {"degrees": "270"}, 4)
    before, after = speech[: (at := round(pushed.words[1].start_s * RATE_HZ))], speech[at:]
    pcm = to_pcm(in_a_room(1.0, before, 1.0, after, 2.0).samples)
    (live,) = backend.listen("headings", [pcm], PcmFormat(RATE_HZ, 1), live=False)
    assert (live.command, live.slots) == ("heading", {"degrees": "270"})
    assert live.emitted_s - live.end_s < 0.5
