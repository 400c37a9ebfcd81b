"""Getting a model: from a hub that fails, and from a folder."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from sayagain.pretrained.catalog import ENCODER, ENGLISH
from tests.support.takes import QUICK, new_takes, quiet_home, try_file
from tests.support.tools import sayagain, user_env


class CutHub(BaseHTTPRequestHandler):
    """Promises a whole file, and hangs up. Asked for the rest, it has none."""

    def do_HEAD(self):
        self.send_response(404 if "Range" in self.headers else 200)
        self.send_header("X-Repo-Commit", ENGLISH.revision)
        self.send_header("ETag", f'"{ENGLISH.files[0].sha256}"')
        self.send_header("Content-Length", str(ENGLISH.files[0].size))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(bytes(11 << 20))

    def log_message(self, *_):
        pass


@pytest.fixture
def env(tmp_path):
    """A user with no models, whose hub is `CutHub`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), CutHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield user_env(
            tmp_path / "home",
            SAYAGAIN_MODELS=str(tmp_path / "models"),
            SAYAGAIN_MODELS_FROM="",
            HF_HOME=str(tmp_path / "hub"),
            HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}",
            NO_PROXY="127.0.0.1",
        )
        server.shutdown()


def test_a_cut_download_says_so_and_leaves_nothing(env, tmp_path):
    done = sayagain("add", "lights on", "--vocab", "home", env=env)
    assert done.returncode
    assert f"ownloading {ENGLISH.repository} (251 MB" in done.stderr
    assert "could not download" in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.glob("models/*.*"))
    assert quiet_home(tmp_path / "home").store.names() == []


def test_without_the_model_recorded_commands_work_and_the_loss_is_told(tmp_path):
    home = quiet_home(tmp_path)
    home.configure("v", {"voters": [*QUICK["voters"], "text"]})
    home.enroll("v", new_takes(count=3))
    home.add_commands("v", ["lights on"])
    assert any("no takes cannot be recognized" in line for line in home.store.model("v").manifest.advice)
    assert home.recognize("v", try_file("gear up")).best == "gear up"


def test_a_folder_gives_the_same_model_as_the_hub(pretrained, env, tmp_path):
    from_hub, (file,) = pretrained("encoder"), ENCODER.files
    (folder := tmp_path / "copy" / "whisper-base").mkdir(parents=True)
    (folder / file.path).write_bytes(b"cut")
    done = sayagain("models", "fetch", "encoder", "--from", folder.parent, env=env)
    assert "cut short" in done.stderr
    assert "encoder no" in " ".join(sayagain("models", "list", env=env).stdout.split())

    (folder / file.path).unlink()
    (folder / file.path).symlink_to(
        Path(hf_hub_download(ENCODER.repository, file.path, revision=ENCODER.revision))
    )
    assert sayagain("models", "fetch", "encoder", "--from", folder.parent, env=env).returncode == 0
    assert (tmp_path / "models" / from_hub.name).read_bytes() == from_hub.read_bytes()


def test_the_runtime_loads_no_telemetry():
    code = "import sys, sayagain.pretrained.runtime; print(*(name for name, m in sys.modules.items() if m))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "openvino" in loaded
    assert "telemetry" not in loaded
