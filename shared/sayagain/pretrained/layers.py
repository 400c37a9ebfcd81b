"""The layers of a transformer as nodes of a graph. Activations are (n_positions, width)."""

import numpy as np

from sayagain.arrays import Arrays, Floats
from sayagain.pretrained.runtime import Node, op

type Rotation = tuple[Node, Node]


def floats(*shape: int) -> Node:
    """An input. A size of -1 may differ from call to call."""
    return op.parameter(list(shape), np.float32)


def constant(values: Floats | float) -> Node:
    return op.constant(np.asarray(values, np.float32))


def gelu(x: Node) -> Node:
    return op.gelu(x, "erf")


def parts(x: Node, count: int, axis: int = 1) -> list[Node]:
    return list(op.split(x, axis, count).outputs())


class Layers:
    """Builds layers from the weights that `convert` names."""

    def __init__(self, weights: Arrays) -> None:
        self.weights = weights
        self.n_heads = int(weights["n_heads"])
        self.width = len(weights["encoder.0.attention.out"])
        self.head_width = self.width // self.n_heads

    def depth(self, stack: str) -> int:
        return sum(name.startswith(stack) and name.endswith("attention.out") for name in self.weights)

    def linear(self, x: Node, name: str) -> Node:
        matrix = op.convert(op.constant(self.weights[name], shared_memory=True), np.float32)
        if f"{name}.scale" in self.weights:
            matrix = op.multiply(matrix, constant(self.weights[f"{name}.scale"]))
        return self._biased(op.matmul(x, matrix, False, True), name)

    def convolution(self, x: Node, name: str, size: int, stride: int, padding: int = 0) -> Node:
        """As a product with the windows laid side by side, so that its weights stay in 8 bits."""
        x = op.pad(x, [padding, 0], [padding, 0], "constant") if padding else x
        stop = op.subtract(op.gather(op.shape_of(x), 0, 0), np.int64(size - 1))
        starts = op.unsqueeze(op.range(np.int64(0), stop, np.int64(stride), "i64"), 1)
        windows = op.gather(x, op.add(starts, np.arange(size)), 0)
        return self.linear(op.reshape(windows, [-1, self.weights[name].shape[1]], False), name)

    def norm(self, x: Node, name: str, axes: tuple[int, ...] = (1,)) -> Node:
        standard = op.mvn(x, list(axes), True, 1e-5, "inside_sqrt")
        return self._biased(op.multiply(standard, constant(self.weights[name])), name)

    def heads(self, x: Node) -> Node:
        """(n_heads, n_positions, head_width)"""
        return op.transpose(op.reshape(x, [-1, self.n_heads, self.head_width], False), [1, 0, 2])

    def projections(self, x: Node, layer: str, rotation: Rotation | None) -> list[Node]:
        """The queries, keys and values of a layer's self-attention."""
        joined = self.linear(self.norm(x, f"{layer}.attention.norm"), f"{layer}.attention.in")
        queries, keys, values = map(self.heads, parts(joined, 3))
        if rotation:
            queries, keys = self._rotated(queries, rotation), self._rotated(keys, rotation)
        return [queries, keys, values]

    def attention(self, queries: Node, keys: Node, mask: Node | None = None) -> Node:
        """(n_heads, n_queries, n_keys) shares. `mask` is added to their logarithms."""
        scores = op.matmul(op.multiply(queries, constant(self.head_width**-0.5)), keys, False, True)
        return op.softmax(scores if mask is None else op.add(scores, mask), 2)

    def attended(self, x: Node, shares: Node, values: Node, name: str) -> Node:
        mixed = op.transpose(op.matmul(shares, values, False, False), [1, 0, 2])
        return op.add(x, self.linear(op.reshape(mixed, [-1, self.width], False), f"{name}.out"))

    def feed_forward(self, x: Node, layer: str) -> Node:
        name = f"{layer}.feed_forward"
        hidden = self.linear(self.norm(x, f"{name}.norm"), f"{name}.in")
        if len(self.weights[f"{name}.in"]) == self.weights[f"{name}.out"].shape[1]:
            hidden = gelu(hidden)
        else:  # Twice as wide: one half is a gate on the other.
            hidden, gate = parts(hidden, 2)
            hidden = op.multiply(hidden, op.swish(gate))
        return op.add(x, self.linear(hidden, f"{name}.out"))

    def encoder(self, x: Node, rotation: Rotation | None = None) -> Node:
        for layer in (f"encoder.{index}" for index in range(self.depth("encoder"))):
            queries, keys, values = self.projections(x, layer, rotation)
            x = self.attended(x, self.attention(queries, keys), values, f"{layer}.attention")
            x = self.feed_forward(x, layer)
        return x

    def memory(self, encoded: Node) -> list[Node]:
        """What the decoder attends to: the keys and then the values of each of its layers."""
        x = self.norm(encoded, "encoder.norm")
        joined = (self.linear(x, f"decoder.{index}.cross.memory") for index in range(self.depth("decoder")))
        return [self.heads(half) for both in joined for half in parts(both, 2)]

    def rotation(self, positions: Node) -> Rotation | None:
        """Rotary position embedding (Su et al., 2021), if the model has it. `positions` is (n, 1)."""
        if "rotary" not in self.weights:
            return None
        rates = np.repeat(self.weights["rotary"], 2)
        angles = op.multiply(positions, constant(np.pad(rates, (0, self.head_width - len(rates)))))
        return op.cos(angles), op.sin(angles)

    def _rotated(self, x: Node, rotation: Rotation) -> Node:
        quarter_turn = np.kron(np.eye(self.head_width // 2), [[0, 1], [-1, 0]])
        turned = op.matmul(x, constant(quarter_turn), False, False)
        return op.add(op.multiply(x, rotation[0]), op.multiply(turned, rotation[1]))

    def _biased(self, x: Node, name: str) -> Node:
        return op.add(x, constant(self.weights[f"{name}.bias"])) if f"{name}.bias" in self.weights else x
