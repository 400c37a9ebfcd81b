"""What the trials of a vocabulary add up to."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from sayagain.evaluation.holdout import Recording, Trial
from sayagain.evaluation.noise import band_power
from sayagain.settings import IGNORE

VOTE = "vote"
_LOUD_EDGE = 0.1  # A first or last frame within 10 dB of the loudest is the middle of a sound.
_ODD_CONFIDENCE = 0.1  # Of the median. Rejection alone would also flag good takes, a few in a hundred.
_ODD_LENGTH = 1.7  # Takes of one command by one speaker seldom differ from their median by this factor.


@dataclass(frozen=True)
class Suspect:
    recording: Recording
    doubts: tuple[str, ...]


@dataclass(frozen=True)
class Summary:
    """Each row of percentages has one for each of `conditions`."""

    vocab: str
    noise: str
    tested: int
    conditions: tuple[str, ...]
    accuracy: dict[str, list[float]]  # how often each voter's choice, and the vote's `best`, is right
    outcomes: dict[str, list[float]]  # what a user would get, rejection included
    by_command: dict[str, list[float]]  # accepted and right
    confusions: list[tuple[str, str, int]]  # said, taken for, times; the commonest first
    suspects: list[Suspect]
    untested: list[str]


def summarize(vocab: str, noise: str, recordings: Sequence[Recording], trials: Sequence[Trial]) -> Summary:
    snrs_db = list(dict.fromkeys(trial.snr_db for trial in trials))

    def percent(holds: Callable[[Trial], bool], among: Sequence[Trial] = trials) -> list[float]:
        columns = ([holds(trial) for trial in among if trial.snr_db == snr_db] for snr_db in snrs_db)
        return [100 * sum(column) / len(column) for column in columns]

    def voted_right(voter: str) -> list[float]:
        return percent(lambda t: t.result.votes.get(voter) == t.recording.command)

    def accepted(trial: Trial) -> bool:
        return trial.result.command == trial.recording.command

    by_command = defaultdict(list)
    for trial in trials:
        by_command[trial.recording.command].append(trial)
    voters = sorted({voter for trial in trials for voter in trial.result.votes})
    confusions = Counter(
        (t.recording.command, t.result.best)
        for t in trials
        if t.result.best and t.result.best != t.recording.command
    )
    return Summary(
        vocab,
        noise,
        tested=len(trials) // len(snrs_db),
        conditions=tuple("as recorded" if snr_db is None else f"{snr_db:g} dB" for snr_db in snrs_db),
        accuracy={voter: voted_right(voter) for voter in voters}
        | {VOTE: percent(lambda t: t.result.best == t.recording.command)},
        outcomes={
            "accepted": percent(accepted),
            "say again": percent(lambda t: t.result.command is None),
            "wrong command": percent(lambda t: t.result.command not in (None, t.recording.command)),
        },
        by_command={command: percent(accepted, among) for command, among in sorted(by_command.items())},
        confusions=[(said, best, times) for (said, best), times in confusions.most_common()],
        suspects=[suspect for _, among in sorted(by_command.items()) for suspect in _suspects(among)],
        untested=sorted({recording.command for recording in recordings} - {*by_command, IGNORE}),
    )


def _suspects(trials: Sequence[Trial]) -> Iterator[Suspect]:
    """Among the takes of one command."""
    as_recorded = [trial for trial in trials if trial.snr_db is None]
    for trial in as_recorded:
        if doubts := tuple(_doubts(trial, as_recorded)):
            yield Suspect(trial.recording, doubts)


def _doubts(trial: Trial, among: Sequence[Trial]) -> Iterator[str]:
    result, samples = trial.result, trial.recording.audio.samples
    usual_s = median(map(_speech_s, among)) if len(among) > 2 else None
    if result.best not in (None, trial.recording.command):
        yield f'sounds like "{result.best}"'
    elif result.confidence < _ODD_CONFIDENCE * median(other.result.confidence for other in among):
        yield "is unlike the other takes"
    start, end = band_power(samples), band_power(samples[::-1])
    for edge, power in (("start", start), ("end", end)):
        if power[0] > _LOUD_EDGE * power.max():
            yield f"is cut off at its {edge}"
    if usual_s and not 1 / _ODD_LENGTH < _speech_s(trial) / usual_s < _ODD_LENGTH:
        yield f"has {_speech_s(trial):.2f} s of speech, and the others about {usual_s:.2f} s"
    yield from (f"is {warning}" for warning in result.warnings)


def _speech_s(trial: Trial) -> float:
    return (trial.result.end_s or 0.0) - (trial.result.start_s or 0.0)
