"""What the trials of a vocabulary add up to."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from rapidfuzz.distance import Levenshtein

from sayagain.evaluation.material import Item, Recording
from sayagain.evaluation.noise import band_power
from sayagain.evaluation.outcome import Summary, Suspect
from sayagain.grammar import word_key
from sayagain.result import Result
from sayagain.settings import IGNORE

VOTE = "vote"
_LOUD_EDGE = 0.1  # A first or last frame within 10 dB of the loudest is the middle of a sound.
_ODD_CONFIDENCE = 0.1  # Of the median. Rejection alone would also flag good takes, a few in a hundred.
_ODD_LENGTH = 1.7  # Takes of one command by one speaker seldom differ from their median by this factor.
_WEAK_PERCENT = 70  # One take lost in four or five may be chance.
_WEAK_LAG = 25  # Points below the median command, on average over the conditions.
_REMEDY = "record more takes, or choose longer words that are unlike the others"


@dataclass(frozen=True)
class Trial:
    item: Item
    snr_db: float | None  # None: as it was recorded
    result: Result

    @property
    def named(self) -> bool:
        """The likeliest command is the right one, and so is each of its slots."""
        slots = self.item.meaning.slots if self.item.meaning else {}
        return (self.result.best, self.result.slots) == (self.item.command, slots)

    @property
    def accepted(self) -> bool:
        return self.named and self.result.command is not None

    @property
    def heard_words(self) -> list[str]:
        return [word_key(word.text) for word in self.result.words]

    def confusions(self) -> Iterator[tuple[str, str]]:
        """What was said and what it was taken for: two commands, or two words of one command's sentences."""
        if self.result.best not in (None, self.item.command):
            yield self.item.command, self.result.best
        elif self.item.meaning:
            for edit in Levenshtein.editops(self.item.words, self.heard_words):
                if edit.tag == "replace":
                    yield self.item.words[edit.src_pos], self.heard_words[edit.dest_pos]


def summarize(vocab: str, noise: str, recordings: Sequence[Recording], trials: Sequence[Trial]) -> Summary:
    snrs_db = list(dict.fromkeys(trial.snr_db for trial in trials))

    def columns(among: Sequence[Trial]) -> list[list[Trial]]:
        return [[trial for trial in among if trial.snr_db == snr_db] for snr_db in snrs_db]

    def percent(holds: Callable[[Trial], bool], among: Sequence[Trial] = trials) -> list[float]:
        return [100 * fmean(map(holds, column)) for column in columns(among)]

    def voted_right(voter: str) -> list[float]:
        return percent(lambda t: t.result.votes.get(voter) == t.item.command)

    by_command, by_folder = defaultdict(list), defaultdict(list)
    for trial in trials:
        by_command[trial.item.command].append(trial)
        if trial.item.recording and trial.snr_db is None:
            by_folder[trial.item.recording.command].append(trial)
    accepted = {name: percent(lambda t: t.accepted, among) for name, among in sorted(by_command.items())}
    voters = sorted({voter for trial in trials for voter in trial.result.votes})
    confusions = Counter(pair for trial in trials for pair in trial.confusions())
    conditions = tuple("as recorded" if snr_db is None else f"{snr_db:g} dB" for snr_db in snrs_db)
    sentences = {}
    if spoken := [trial for trial in trials if trial.item.meaning]:
        sentences["sentence accuracy"] = percent(lambda t: t.named, spoken)
        sentences["word accuracy"] = [_word_accuracy(column) for column in columns(spoken)]
    return Summary(
        vocab,
        noise,
        tested=len(trials) // len(snrs_db),
        conditions=conditions,
        accuracy={voter: voted_right(voter) for voter in voters}
        | {VOTE: percent(lambda t: t.result.best == t.item.command)},
        outcomes={
            "accepted": percent(lambda t: t.accepted),
            "say again": percent(lambda t: t.result.command is None),
            "wrong command": percent(lambda t: t.result.command is not None and not t.named),
        },
        by_command=accepted,
        confusions=[(said, best, times) for (said, best), times in confusions.most_common()],
        suspects=[suspect for _, among in sorted(by_folder.items()) for suspect in _suspects(among)],
        untested=sorted({one.command for one in recordings if not one.words} - {*by_folder, IGNORE}),
        weak=weak_commands(accepted, conditions),
        sentences=sentences,
    )


def _word_accuracy(trials: Sequence[Trial]) -> float:
    """100 less the word error rate: each word that was changed, lost or added counts."""
    errors = sum(Levenshtein.distance(trial.item.words, trial.heard_words) for trial in trials)
    return 100 * (1 - errors / sum(len(trial.item.words) for trial in trials))


def weak_commands(accepted: Mapping[str, Sequence[float]], conditions: Sequence[str]) -> dict[str, str]:
    """Those that fail as they were recorded, and those that noise harms far more than it does the rest."""
    usual = [median(column) for column in zip(*accepted.values(), strict=True)]
    weak = {}
    for command, own in accepted.items():
        lags = [typical - value for typical, value in zip(usual, own, strict=True)]
        if own[0] < _WEAK_PERCENT:
            weak[command] = f"is accepted only {own[0]:.0f}% of the time as recorded: {_REMEDY}"
        elif fmean(lags) > _WEAK_LAG:
            worst = lags.index(max(lags))
            found = (
                f"{own[worst]:.0f}% of the time at {conditions[worst]}, and most commands {usual[worst]:.0f}%"
            )
            weak[command] = f"is accepted {found}: {_REMEDY}"
    return weak


def _suspects(trials: Sequence[Trial]) -> Iterator[Suspect]:
    """Among the takes of one folder."""
    for trial in trials:
        if (take := trial.item.recording) and (doubts := tuple(_doubts(trial, trials))):
            yield Suspect(take.command, take.id, take.name, doubts)


def _doubts(trial: Trial, among: Sequence[Trial]) -> Iterator[str]:
    result, samples = trial.result, trial.item.audio.samples
    usual_s = median(map(_speech_s, among)) if len(among) > 2 else None
    if result.best and not trial.named:
        yield f'sounds like "{result.text or result.best}"'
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
