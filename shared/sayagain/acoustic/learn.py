"""Train the network. This is the only module that imports JAX."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from sayagain.acoustic.network import FIRST_STATE, hidden, initial_weights
from sayagain.arrays import Arrays
from sayagain.augment.examples import Examples, is_multi_speaker
from sayagain.voters.base import TrainingSet

UPDATES = 2600  # for 40 classes; more gain a little in the worst noise
BATCH_STEPS = 1000  # about 30 examples
BATCH_CLASSES = 48  # the softmax spans only these, so an update costs no more in a large vocabulary
MUON_RATE = 0.025  # Muon reaches in 600 updates what Adam alone does in about 2,000
ADAM_RATE = 0.01
SMOOTHING = 0.05
CREW_TRACTS = (0.0, -0.07, 0.07)  # ln of the lengths of vocal tract that are tried on a crew's unknown member


def _loss(weights: Any, steps: Any, targets: Any, outputs: Any, present: Any) -> Any:
    """Cross-entropy over the `outputs` that are `present`; the rest only pad the array to one shape."""
    logits = hidden(jnp, weights, steps) @ weights["output"][outputs].T
    logits += weights["output_bias"][outputs] - 1e4 * (1 - present)
    chosen = jnp.take_along_axis(logits, targets[:, None], axis=1)[:, 0]
    mean = logits @ present / present.sum()
    return (jax.nn.logsumexp(logits, axis=1) - (1 - SMOOTHING) * chosen - SMOOTHING * mean).mean()


def _update(optimizer: Any, weights: Any, state: Any, *batch: Any) -> Any:
    changes, state = optimizer.update(jax.grad(_loss)(weights, *batch), state, weights)
    return optax.apply_updates(weights, changes), state


def _optimizer(weights: Arrays, n_updates: int) -> Any:
    def schedule(rate: float) -> Callable[[Any], Any]:
        return lambda done: rate * jnp.minimum(20 * (done + 1) / n_updates, 1 - done / n_updates)

    return optax.partition(
        {
            "muon": optax.contrib.muon(schedule(MUON_RATE), ns_steps=3, beta=0.9, weight_decay=0.03),
            "adam": optax.adamw(schedule(ADAM_RATE), b2=0.98, weight_decay=0.05),
        },
        {name: "muon" if value.ndim == 2 and name != "output" else "adam" for name, value in weights.items()},
    )


def learn(training_set: TrainingSet) -> Arrays:
    rng = np.random.default_rng(0)
    sizes = np.array([takes[0].states[-1] + 1 for takes in training_set.takes])
    n_updates = max(40, round(UPDATES * training_set.settings.hybrid.effort * (len(sizes) / 40) ** 0.5))
    examples = Examples(training_set.takes, sizes, n_updates, rng)
    tracts = np.array(CREW_TRACTS if is_multi_speaker(training_set.takes) else CREW_TRACTS[:1])
    weights: Any = initial_weights(FIRST_STATE + int(sizes.sum()), rng)
    optimizer = _optimizer(weights, n_updates)
    state, update = (
        jax.jit(optimizer.init)(weights),
        jax.jit(partial(_update, optimizer), donate_argnums=(0, 1)),
    )

    def arrays() -> Arrays:
        return {"sizes": sizes, "tracts": tracts} | {name: np.array(value) for name, value in weights.items()}

    width = FIRST_STATE + int(np.sort(sizes)[-BATCH_CLASSES:].sum())
    owner = np.repeat(np.arange(len(sizes)), sizes)
    for done in range(n_updates):
        classes = rng.permutation(len(sizes))[:BATCH_CLASSES]
        outputs = np.flatnonzero(np.concatenate([np.ones(FIRST_STATE, bool), np.isin(owner, classes)]))
        steps, targets = examples.batch(BATCH_STEPS, classes)
        present = (np.arange(width) < len(outputs)).astype(np.float32)
        batch = steps, np.searchsorted(outputs, targets), np.resize(outputs, width), present
        jax.device_get(weights["output_bias"])  # One batch is made while the last is learned, and no more.
        weights, state = update(weights, state, *batch)
        if done % 20 == 0:
            training_set.progress(done / n_updates)
    return arrays()
