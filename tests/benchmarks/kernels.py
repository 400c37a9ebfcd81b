"""DTW and HMM scoring alone, against dtaidistance and hmmlearn. It fails unless the scores are equal."""

import numpy as np
from hmmlearn.hmm import GaussianHMM

from sayagain.acoustic.gaussians import squared_distances, whitener
from sayagain.decoding.viterbi import Chains
from sayagain.features.cepstrum import log_steps
from sayagain.settings import Settings
from sayagain.voters import hmm
from sayagain.voters.base import TrainingSet
from tests.benchmarks import papers, transforms
from tests.benchmarks.bench import Bench, cpu_ms, table
from tests.benchmarks.papers_trial import Trial

FAR = 1000.0  # from all speech, in every dimension
SHARE = 1 / 3  # of each move, so that no row of hmmlearn's matrix adds up to more than 1


def _spotter(means: np.ndarray, moves: np.ndarray) -> GaussianHMM:
    """One chain as hmmlearn needs it, with noise at the origin before and after.

    hmmlearn lets a path end anywhere, so a last step at FAR fits only an end state. A dead state takes the
    probability that the moves leave over.
    """
    n = len(means)
    before, after, end, dead = range(n, n + 4)
    matrix = np.zeros((n + 4, n + 4))
    matrix[:n, :n] = sum(np.eye(n, k=k) * np.exp(moves[k].astype(float)) for k in range(3))
    matrix[[before, before, n - 1, n - 1, after, after], [before, 0, after, end, after, end]] = 1
    matrix *= SHARE
    matrix[:, dead] = 1 - matrix.sum(axis=1)
    model = GaussianHMM(n + 4, "diag")
    model.startprob_, model.transmat_ = matrix[before], matrix
    model.means_ = np.vstack([means, np.outer([0, 0, FAR, -FAR], np.ones(means.shape[1]))])
    model.covars_ = np.ones_like(model.means_)
    return model


def _hmm_rows(trial: Trial, repeats: int) -> list[list]:
    arrays = hmm.train(TrainingSet(trial.taught(), Settings(), thorough=False))
    frames = min(trial.heard(6), key=lambda frames: abs(len(frames.mel) - 150))
    white, noise = whitener(arrays["covariance"]), log_steps(frames.noise).mean(axis=0)
    steps, means = ((rows - noise) @ white for rows in (log_steps(frames.mel), arrays["means"]))
    chains = Chains(arrays["sizes"], arrays["moves"])
    edges = np.cumsum(arrays["sizes"])[:-1]
    models = list(map(_spotter, np.split(means, edges), np.hsplit(arrays["moves"], edges), strict=False))
    ended = np.vstack([steps, np.full(steps.shape[1], FAR)])
    # What sayagain leaves out, as the same for every command: the noise's likelihood, and the shares.
    common = len(ended) * np.log(SHARE) - (ended.size * np.log(2 * np.pi) + np.square(steps).sum()) / 2

    def emissions() -> np.ndarray:
        return (np.square(steps).sum(axis=1, keepdims=True) - squared_distances(steps, means)) / 2

    rows = []
    for name, ours, theirs in (
        ("Viterbi", lambda _: chains.viterbi(emissions()), lambda _: [m.decode(ended)[0] for m in models]),
        ("forward", lambda _: chains.forward(emissions()), lambda _: [m.score(ended) for m in models]),
    ):
        np.testing.assert_allclose(ours(None), np.array(theirs(None)) - common, rtol=1e-4, atol=0.05)
        own, peer = cpu_ms({"ours": ours, "theirs": theirs}, range(repeats)).values()
        rows.append([f"HMM, {name}, against hmmlearn", own, peer, peer / own])
    return rows


def run(bench: Bench) -> None:
    transforms.run(bench.sizes.repeats)
    trial = Trial(bench.speaker, seed=0)
    own, peer = (cpu_us / 1000 for row, _, cpu_us in papers.speed(trial) if row.startswith("plain DTW"))
    table(
        f"From the features of a 1.5 s cut to equal scores for {len(bench.speaker.commands)} commands.",
        ["", "sayagain, CPU ms", "peer, CPU ms", "times as fast"],
        [["DTW, against dtaidistance", own, peer, peer / own], *_hmm_rows(trial, bench.sizes.repeats)],
    )
