"""The text decoder of either model, run on a tree of tokens so that many sentences share one pass."""

from collections.abc import Sequence

import numpy as np

from sayagain.arrays import Arrays, Floats
from sayagain.pretrained.layers import Layers, floats
from sayagain.pretrained.runtime import Program, op

ROOT = -1
_HIDDEN = np.float32(-1e9)


class Decoder:
    def __init__(self, weights: Arrays) -> None:
        self._weights = weights
        layers = Layers(weights)
        depth = layers.depth("decoder")
        self.cache_shape = 2 * depth, layers.n_heads, layers.head_width
        embedded, positions, mask = floats(-1, layers.width), floats(-1, 1), floats(-1, -1)
        past, memory = (
            [floats(layers.n_heads, -1, layers.head_width) for _ in range(2 * depth)] for _ in range(2)
        )
        x, rotation, new, looks = embedded, layers.rotation(positions), [], []
        for index in range(depth):
            layer = f"decoder.{index}"
            queries, *own = layers.projections(x, layer, rotation)
            new += own
            keys, values = (op.concat([past[2 * index + half], own[half]], 1) for half in range(2))
            x = layers.attended(x, layers.attention(queries, keys, mask), values, f"{layer}.attention")
            queries = layers.linear(layers.norm(x, f"{layer}.cross.norm"), f"{layer}.cross.in")
            looks.append(layers.attention(layers.heads(queries), memory[2 * index]))
            x = layers.attended(x, looks[-1], memory[2 * index + 1], f"{layer}.cross")
            x = layers.feed_forward(x, layer)
        logits = layers.linear(layers.norm(x, "decoder.norm"), "tokens")
        aligned = op.reduce_mean(op.gather(op.concat(looks, 0), weights["alignment_heads"], 0), [0])
        outputs = [op.log_softmax(logits, 1), aligned, op.concat(new, 0)]
        self.program = Program([embedded, positions, mask, *past, *memory], outputs)

    def embed(self, tokens: Sequence[int], positions: Sequence[int]) -> Floats:
        rows: Floats = self._weights["tokens"][list(tokens)] * self._weights["tokens.scale"][list(tokens)]
        if "decoder.positions" in self._weights:
            rows += self._weights["decoder.positions"][list(positions)]
        return rows


class Tree:
    """The tokens that have been tried on one utterance. Each attends to its ancestors alone."""

    def __init__(self, decoder: Decoder, memory: Sequence[Floats]) -> None:
        self._decoder, self._memory = decoder, memory
        self._lines: list[tuple[int, ...]] = []  # for each node, its ancestors and itself
        self._cache: list[Floats] = []

    def __len__(self) -> int:
        return len(self._lines)

    def grow(self, tokens: Sequence[int], parents: Sequence[int]) -> tuple[Floats, Floats]:
        """Add nodes, numbered on from `len(self)`. A parent is ROOT or an earlier node, even of this call.

        Returns the log probability of each next token (n_nodes, n_tokens), and where in the audio the
        model looked for it (n_nodes, n_rows). The next call overwrites both.
        """
        first = len(self)
        for node, parent in enumerate(parents, first):
            self._lines.append((node,) if parent == ROOT else (*self._lines[parent], node))
        lines = self._lines[first:]
        seen = sorted({node for line in lines for node in line})
        column = {node: index for index, node in enumerate(seen)}
        # The first column is a blank that no token sees, since a graph's input may not be empty.
        mask = np.full((len(lines), 1 + len(seen)), _HIDDEN)
        for row, line in zip(mask, lines, strict=True):
            row[[1 + column[node] for node in line]] = 0
        blank = np.zeros(self._decoder.cache_shape, np.float32)
        past = np.stack([blank, *(self._cache[node] for node in seen[: -len(lines)])], axis=2)
        positions = [len(line) - 1 for line in lines]
        log_probs, looks, new = self._decoder.program(
            self._decoder.embed(tokens, positions),
            np.array(positions, np.float32)[:, None],
            mask,
            *past,
            *self._memory,
        )
        self._cache += list(new.transpose(1, 0, 2).copy().reshape(-1, *blank.shape))
        return log_probs, looks
