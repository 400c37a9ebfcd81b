"""Train the network. This is the only module that imports JAX."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from sayagain.acoustic.network import FIRST_STATE, hidden, initial_weights, windows
from sayagain.arrays import Arrays, Floats, Ints
from sayagain.augment.examples import Examples
from sayagain.voters.base import Previous, TrainingSet

UPDATES = 1800  # for 40 classes from nothing; twice as many gain nothing, and half as many lose in noise
REFRESH = 0.14  # of those, to start from the last network after a small change...
REFRESH_RATE = 0.3  # ...at this share of the learning rates
CHANGED_DRAWS = 6  # how much oftener a class is then said if its takes are new
BATCH_STEPS = 1400
BATCH_WORDS = 40  # about
STRIDE = 2  # 3 saves a third of the CPU, but rejects less well for speakers whose takes vary
MOST_OUTPUTS = 768  # the softmax spans only so many, so an update costs no more in a large vocabulary
ROUNDED_TO = 64  # outputs, so that most changes to a vocabulary need nothing compiled anew
MUON_RATE = 0.025  # Muon reaches in 600 updates what Adam alone does in about 2,000
ADAM_RATE = 0.01
SMOOTHING = 0.05

_OPTIMIZER = optax.partition(
    {
        "muon": optax.contrib.muon(MUON_RATE, ns_steps=3, beta=0.9, weight_decay=0.03),
        "adam": optax.adamw(ADAM_RATE, b2=0.98, weight_decay=0.05),
    },
    lambda weights: {n: "muon" if w.ndim == 2 and n != "output" else "adam" for n, w in weights.items()},
)


def _loss(weights: Any, whole: Any, patches: Any, targets: Any, outputs: Any, present: Any) -> Any:
    """Cross-entropy over the `outputs` that are `present`; the rest only pad the array to one shape."""
    rows, table = hidden(jnp, weights, whole, patches, STRIDE), weights["output"][outputs]
    bias = weights["output_bias"][outputs]
    wanted = (1 - SMOOTHING) * jax.nn.one_hot(targets, len(outputs)) + SMOOTHING * present / present.sum()
    return optax.softmax_cross_entropy(rows @ table.T + (bias - 1e4 * (1 - present)), wanted).mean()


@jax.jit(donate_argnums=(0, 1))
def _update(weights: Any, state: Any, rate: Any, *batch: Any) -> Any:
    changes, state = _OPTIMIZER.update(jax.grad(_loss)(weights, *batch), state, weights)
    return jax.tree.map(lambda weight, change: weight + rate * change, weights, changes), state


def learn(training_set: TrainingSet) -> Arrays:
    """The weights, each class's number of states as "sizes", and the "updates" that went into them."""
    previous, n_classes = training_set.previous, len(training_set.takes)
    full = (
        UPDATES * training_set.settings.hybrid.effort * (n_classes / 40) ** (0.5 if n_classes > 40 else 0.35)
    )
    behind, n_updates, rate, draws = 0, max(40, round(full)), 1.0, np.ones(n_classes)
    if previous:
        behind = int(previous.arrays["updates"])
        share = min(1.0, max(REFRESH + 0.8 * float(np.mean(previous.changed)), 1 - behind / full))
        n_updates, rate = max(40, round(share * full)), max(share, REFRESH_RATE)
        draws[np.array(previous.changed)] = 1 + (CHANGED_DRAWS - 1) * (1 - share)
    rng = np.random.default_rng(behind)
    examples = Examples(training_set, draws * (BATCH_WORDS * n_updates / draws.sum()), rng)
    n_outputs = FIRST_STATE + int(examples.sizes.sum())
    padded = -(-n_outputs // ROUNDED_TO) * ROUNDED_TO
    weights: Any = initial_weights(padded, rng)
    if previous:
        _inherit(weights, previous, examples.sizes)
    state = jax.jit(_OPTIMIZER.init)(weights)
    for done in range(n_updates):
        steps, targets = examples.batch(BATCH_STEPS)
        batch = *windows(steps, STRIDE), *_among(targets[::STRIDE], n_outputs, padded, rng)
        now = np.float32(rate * min(20 * (done + 1) / n_updates, 1 - done / n_updates))
        # One batch is made while the last is learned, and no more.
        jax.block_until_ready(weights)  # type: ignore[no-untyped-call]
        weights, state = _update(weights, state, now, *batch)
        if done % 20 == 0:
            training_set.progress(done / n_updates)
    arrays = {
        name: np.array(value[:n_outputs] if "output" in name else value) for name, value in weights.items()
    }
    return arrays | {"sizes": examples.sizes, "updates": np.array(behind + n_updates)}


def _among(targets: Ints, n_outputs: int, padded: int, rng: np.random.Generator) -> tuple[Ints, Ints, Floats]:
    """The targets' places among the outputs that this batch compares; those outputs; and which are real."""
    rank = rng.random(padded) + (np.arange(padded) >= n_outputs)
    rank[targets] = rank[:FIRST_STATE] = -1
    outputs = np.sort(rank.argsort()[:MOST_OUTPUTS])
    return np.searchsorted(outputs, targets), outputs, (outputs < n_outputs).astype(np.float32)


def _inherit(weights: Arrays, previous: Previous, sizes: Ints) -> None:
    """Start from the old weights. A class that now has more states or fewer spreads the old over them."""
    old, old_sizes = previous.arrays, previous.arrays["sizes"]
    weights |= {name: old[name] for name in weights if "output" not in name}
    old_firsts, firsts = (FIRST_STATE + np.cumsum(own) - own for own in (old_sizes, sizes))
    for name in ("output", "output_bias"):
        weights[name][:FIRST_STATE] = old[name][:FIRST_STATE]
        weights[name][FIRST_STATE:] = old[name][FIRST_STATE:].mean(axis=0)
        for first, size, place in zip(firsts, sizes, previous.places, strict=True):
            if place is not None:
                states = ((np.arange(size) + 0.5) * old_sizes[place] / size).astype(int)
                weights[name][first : first + size] = old[name][old_firsts[place] + states]
