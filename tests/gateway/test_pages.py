"""Every command in docs/http.md, as it stands but for its port."""

import json
from contextlib import ExitStack

from sayagain.audio.decode import decode
from sayagain.audio.wav import to_wav
from tests.support.pages import blocks, run_block
from tests.support.takes import QUICK, spoken, take_files
from tests.support.tools import ROOT, require


def test_the_http_page(stack, gateway, tmp_path):
    require("curl")
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    (tmp_path / "take.wav").write_bytes(to_wav(spoken(["gear up"])))
    for number, path in enumerate(take_files("gear up"), 1):
        (tmp_path / f"up{number}.wav").write_bytes(to_wav(decode(path).samples))
    token, *commands = (body.replace("8750", str(gateway.port)) for body in blocks("docs/http.md"))
    stack.client.configure("cabin", QUICK)
    with ExitStack() as cleanup:
        cleanup.callback(stack.client.remove, "cabin", purge=True)
        added, training, result, streamed, removed, restored, settings = (
            run_block(token + body, cwd=tmp_path, env=stack.env) for body in commands
        )
    assert len(json.loads(added)["added"]) == 3
    assert '"trained":true' in training
    assert json.loads(result)["command"] == streamed.strip() == "gear up"
    assert "sayagain-removal" in removed.lower()
    assert len(json.loads(restored)["commands"]["gear up"]) == 3
    assert json.loads(settings)["settings"]["command_min_confidence"] == {"gear up": 0.95}
