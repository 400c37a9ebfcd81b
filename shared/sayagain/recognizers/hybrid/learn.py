"""Train the network. This is the only module that imports JAX."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from sayagain.arrays import Arrays
from sayagain.recognizers.base import Lesson
from sayagain.recognizers.hybrid.examples import Examples
from sayagain.recognizers.hybrid.network import FIRST_STATE, hidden, initial_weights, E

UPDATES = E('U',600)  # for 40 classes
BATCH_STEPS = E('B',1400)
BATCH_CLASSES = 48  # the softmax spans only these, so an update costs no more in a large vocabulary
RATE = E('LR',0.012)
SMOOTHING = E('SM',0.05)
DRAFT_AT = 0.3


def _loss(weights: Any, steps: Any, targets: Any, outputs: Any, present: Any) -> Any:
    rows = hidden(jnp, weights, steps)
    logits = rows @ weights["output"][outputs].T
    logits += weights["output_bias"][outputs] - 1e4 * (1 - present)
    chosen = jnp.take_along_axis(logits, targets[:, None], axis=1)[:, 0]
    mean = logits @ present / present.sum()
    return (jax.nn.logsumexp(logits, axis=1) - (1 - SMOOTHING) * chosen - SMOOTHING * mean).mean()


def _update(optimizer: Any, weights: Any, state: Any, *batch: Any) -> Any:
    changes, state = optimizer.update(jax.grad(_loss)(weights, *batch), state, weights)
    return optax.apply_updates(weights, changes), state


def learn(lesson: Lesson) -> Arrays:
    rng = np.random.default_rng(E('SEED',0))
    sizes = np.array([takes[0].states[-1] + 1 for takes in lesson.takes])
    examples = Examples(lesson.takes, sizes, rng)
    n_updates = max(10, round(UPDATES * lesson.settings.hybrid.effort * (len(sizes) / 40) ** 0.5))
    schedule = lambda r: optax.join_schedules([optax.linear_schedule(0, r, n_updates//20+1), optax.linear_schedule(r, 0, n_updates-n_updates//20)],[n_updates//20+1])
    optimizer = optax.adamw(schedule(RATE), b2=0.98, weight_decay=E('WD',0.05))
    weights: Any = initial_weights(FIRST_STATE + int(sizes.sum()), rng)
    if E('MU',0.03):
        optimizer = optax.partition({'m':optax.contrib.muon(schedule(E('MU',0.03)),ns_steps=E('NS',3),beta=0.9,weight_decay=E('MWD',0.03)),'a':optimizer},{k:'m' if v.ndim==2 and k!='output' else 'a' for k,v in weights.items()})
    state, update = optimizer.init(weights), jax.jit(partial(_update, optimizer), donate_argnums=(0, 1))
    width = FIRST_STATE + int(np.sort(sizes)[-BATCH_CLASSES:].sum())
    owner = np.repeat(np.arange(len(sizes)), sizes)
    for done in range(n_updates):
        classes = rng.permutation(len(sizes))[:BATCH_CLASSES]
        outputs = np.flatnonzero(np.concatenate([np.ones(FIRST_STATE, bool), np.isin(owner, classes)]))
        steps, targets = examples.batch(BATCH_STEPS, classes)
        present = (np.arange(width) < len(outputs)).astype(np.float32)
        batch = steps, np.searchsorted(outputs, targets), np.resize(outputs, width), present
        jax.block_until_ready(weights)
        weights, state = update(weights, state, *batch)
        if done % 20 == 0:
            lesson.progress(done / n_updates)
    return {"sizes": sizes} | {name: np.array(value) for name, value in weights.items()}
