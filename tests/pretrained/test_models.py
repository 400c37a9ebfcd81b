"""The networks are built here from their weights alone, so they must be seen to transcribe."""

import numpy as np
import pytest

from sayagain.audio.decode import decode
from sayagain.demo import OTHERS
from sayagain.pretrained import shelf
from sayagain.pretrained.decoder import ROOT
from sayagain.pretrained.transcriber import Transcriber


@pytest.mark.parametrize(("name", "after_s"), [("english", 2), ("multilingual", 28)])
def test_a_model_transcribes_and_a_branch_does_not_see_its_sibling(pretrained, name, after_s):
    """Left free, Whisper repeats itself unless the clip is padded to the 30 s that it was trained on."""
    model = Transcriber(shelf.load(pretrained(name).stem).arrays)
    encoded = model.encode(np.pad(decode(OTHERS / "good morning.flac").samples, (4000, after_s * 16000)))
    tree, prompt = model.tree(encoded), model.prompt("en")
    rows = [tree.grow(prompt, range(ROOT, len(prompt) - 1))[0][-1].copy()]
    tokens = []
    while (token := int(rows[-1].argmax())) != model.end and len(tokens) < 10:
        tokens.append(token)
        rows.append(tree.grow([token], [len(tree) - 1])[0][0].copy())
    assert b"".join(model.texts[token] for token in tokens).strip(b" .!").lower() == b"good morning"

    last = len(prompt) - 1
    at_once = [*prompt, 500, *tokens[:2]], [*range(ROOT, last), last, last, last + 2]
    np.testing.assert_allclose(model.tree(encoded).grow(*at_once)[0][-1], rows[2], atol=1e-3)
