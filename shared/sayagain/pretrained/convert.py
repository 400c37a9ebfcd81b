"""Turns each model's published files into the weights that `layers` reads: a quarter of their size."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from sayagain.arrays import Arrays, Floats
from sayagain.pretrained.catalog import ENCODER, ENGLISH, Pretrained
from sayagain.pretrained.runtime import core

ENCODER_LAYERS = 4  # of whisper-base's six. The later ones tell words apart no better, and cost as much.

# From the names that Transformers gives, to ours. Matrices that share a name are stacked in this order.
_RENAMED = {
    "self_attn.q_proj": "attention.in",
    "self_attn.k_proj": "attention.in",
    "self_attn.v_proj": "attention.in",
    "self_attn.(out_proj|dense)": "attention.out",
    "self_attn_layer_norm|input_layernorm": "attention.norm",
    "encoder_attn.q_proj": "cross.in",
    "encoder_attn.k_proj": "cross.memory",
    "encoder_attn.v_proj": "cross.memory",
    "encoder_attn.(out_proj|dense)": "cross.out",
    "encoder_attn_layer_norm": "cross.norm",
    "(mlp.)?fc1|mlp.up_proj": "feed_forward.in",
    "(mlp.)?fc2|mlp.down_proj": "feed_forward.out",
    "final_layer_?norm": "feed_forward.norm",
}
_OUTSIDE_LAYERS = {
    "encoder.conv1": "front.0",
    "encoder.conv2": "front.1",
    "encoder.conv3": "front.2",
    "encoder.groupnorm": "front.norm",
    "encoder.embed_positions": "encoder.positions",
    "encoder.layer_norm": "encoder.norm",
    "decoder.embed_tokens": "tokens",
    "decoder.embed_positions": "decoder.positions",
    "decoder.(layer_)?norm": "decoder.norm",
}
# The attention heads that follow the audio in time, as (layer, head). Whisper's makers list theirs.
# Moonshine's are those that come nearest the middle of each word in strings of spoken digits.
_WHISPER_HEADS = [(3, 1), (4, 2), (4, 3), (4, 7), (5, 1), (5, 2), (5, 4), (5, 6)]
_MOONSHINE_HEADS = [(5, 0), (6, 0), (6, 7)]
_N_HEADS = 8
# Whisper's tokens show each byte as a visible character: as itself, or else as the next from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTES = {chr(byte): byte for byte in _VISIBLE} | {
    chr(0x100 + index): byte for index, byte in enumerate(sorted(set(range(256)) - set(_VISIBLE)))
}


def convert(model: Pretrained, files: Sequence[Path]) -> Arrays:
    """`files` are `model.files`, already checked."""
    if model == ENCODER:
        layers = "|".join(map(str, range(ENCODER_LAYERS)))
        return _packed(_whisper(files[0], rf"encoder\.(conv|embed|layers\.({layers})\.)"))
    if model == ENGLISH:
        weights = _packed(_moonshine(*files[:2]))
        weights["rotary"] = (1e4 ** -(np.arange(16) / 16)).astype(np.float32)
    else:
        weights = _packed(_whisper(files[0], ""))
    heads = _MOONSHINE_HEADS if model == ENGLISH else _WHISPER_HEADS
    tokenizer = json.loads(files[-1].read_bytes())
    special = {token["id"]: token["content"].encode() for token in tokenizer["added_tokens"]}
    texts = {
        index: _token_bytes(text, model) for text, index in tokenizer["model"]["vocab"].items()
    } | special
    ordered = [texts.get(index, b"") for index in range(len(weights["tokens"]))]
    return weights | {
        "alignment_heads": np.array([layer * _N_HEADS + head for layer, head in heads]),
        "texts": np.frombuffer(b"".join(ordered), np.uint8),
        "texts.ends": np.cumsum([len(text) for text in ordered], dtype=np.int32),
        "texts.special": np.array(sorted(special)),
    }


def _token_bytes(text: str, model: Pretrained) -> bytes:
    if model != ENGLISH:
        return bytes(_BYTES[character] for character in text)
    is_byte = re.fullmatch("<0x(..)>", text)
    return bytes.fromhex(is_byte[1]) if is_byte else text.replace("▁", " ").encode()


def quantized(matrix: Floats) -> tuple[Any, Floats]:
    """8-bit values, and for each row the scale (n_rows, 1) that restores them."""
    scale = (np.abs(matrix).max(axis=1, keepdims=True) / 127 + 1e-20).astype(np.float32)
    return np.ascontiguousarray(np.rint(matrix / scale), np.int8), scale


def _whisper(file: Path, wanted: str) -> dict[str, Floats]:
    with safe_open(file, "numpy") as opened:
        names = {name.removeprefix("model."): name for name in opened.keys()}  # noqa: SIM118
        return {short: opened.get_tensor(name) for short, name in names.items() if re.match(wanted, short)}


def _moonshine(encoder: Path, decoder: Path) -> dict[str, Floats]:
    found = dict(_constants(core().read_model(encoder), "encoder."))
    (branch,) = (node for node in core().read_model(decoder).get_ops() if node.get_type_name() == "If")
    found |= dict(_constants(branch.get_else_body(), ""))
    # Here this name means the norm before whichever block comes second.
    second = {"encoder": "final_layer_norm", "decoder": "encoder_attn_layer_norm"}
    return {name.replace("post_attention_layernorm", second[name[:7]]): own for name, own in found.items()}


def _constants(graph: Any, prefix: str) -> Iterator[tuple[str, Floats]]:
    """The weights in an ONNX graph. Its exporter left some without names, so their users name them."""
    for node in graph.get_ops():
        if node.get_type_name() != "Constant":
            continue
        name = node.get_friendly_name()
        if match := re.match(r"(?:model\.)?(.*\.(weight|bias))", name):
            yield prefix + match[1], node.get_data().copy()
        elif re.match("onnx::(MatMul|Mul|Add)_", name):  # The rest are indices, which many nodes share.
            (user,) = (target.get_node().get_friendly_name() for target in node.output(0).get_target_inputs())
            *place, step = user.removeprefix("/model").strip("/").split("/")
            values = node.get_data().T.copy()
            kind = "bias" if step.startswith("Add") else "weight"
            yield f"{prefix}{'.'.join(place)}.{kind}", values[0] if len(values) == 1 else values


def _packed(published: dict[str, Floats]) -> Arrays:
    patterns = _OUTSIDE_LAYERS | {
        rf"(?P<stack>\w+)\.layers\.(?P<index>\d+)\.({theirs})": rf"\g<stack>.\g<index>.{ours}"
        for theirs, ours in _RENAMED.items()
    }
    stacked: dict[str, list[str]] = {}
    for theirs, ours in patterns.items():
        for name in published:
            if match := re.fullmatch(rf"({theirs})\.weight", name):
                stacked.setdefault(match.expand(ours), []).append(name.removesuffix(".weight"))

    weights: Arrays = {"n_heads": np.array(_N_HEADS)}
    for ours, names in stacked.items():
        values = np.concatenate([published[f"{name}.weight"] for name in names])
        if any(f"{name}.bias" in published for name in names):
            biases = [published.get(f"{n}.bias", np.zeros(len(published[f"{n}.weight"]))) for n in names]
            weights[f"{ours}.bias"] = np.concatenate(biases).astype(np.float32)
        if values.ndim == 3:  # A convolution, which is run on its windows laid side by side.
            values = values.transpose(0, 2, 1).reshape(len(values), -1)
        if ours.endswith("positions"):
            weights[ours] = values.astype(np.float16)
        elif values.ndim == 1 or ours == "front.0":  # The first layer is small, and sees faint detail.
            weights[ours] = np.ascontiguousarray(values)
        else:
            weights[ours], weights[f"{ours}.scale"] = quantized(values)
    return weights
