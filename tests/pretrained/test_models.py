"""The networks are built here from their weights alone, so they must be seen to transcribe."""

import numpy as np
import pytest

from sayagain.audio.decode import decode
from sayagain.demo import OTHERS
from sayagain.pretrained import shelf
from sayagain.pretrained.convert import _constants
from sayagain.pretrained.decoder import ROOT
from sayagain.pretrained.runtime import op, ov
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


def test_an_unnamed_matrix_is_named_by_its_user_and_a_shared_index_is_no_weight():
    rows = op.parameter([1, 2], np.float32)
    matrix = op.constant(np.ones((2, 3), np.float32), name="onnx::MatMul_1")
    index = op.constant(np.array([0]), name="onnx::Unsqueeze_2")
    product = op.matmul(rows, matrix, False, False, name="/model/decoder/fc1/MatMul")
    graph = ov.Model([op.unsqueeze(op.unsqueeze(product, index), index)], [rows])
    assert {name: own.shape for name, own in _constants(graph, "")} == {"decoder.fc1.weight": (3, 2)}
