"""Correlation portraits, after Galitskaya and Krasheninnikov (2020).

A portrait has a row for each segment of a command and a column for each lag. An autocorrelation portrait
correlates a pronunciation with itself, and a cross-correlation portrait with another.
"""

from sayagain.arrays import Arrays
from sayagain.settings import Settings
from sayagain.voters import base
from sayagain.voters.ccp import bounded, spotted
from sayagain.voters.ccp.portraits import portrait

__all__ = ["Recognizer", "portrait", "train"]


def reads_waveform(settings: Settings) -> bool:
    return settings.ccp.form != "spotted"


def train(training_set: base.TrainingSet) -> Arrays:
    return (
        spotted.train(training_set)
        if training_set.settings.ccp.form == "spotted"
        else bounded.train(training_set)
    )


def Recognizer(arrays: Arrays, settings: Settings) -> base.Recognizer:
    if settings.ccp.form == "spotted":
        return spotted.Recognizer(arrays, settings.ccp)
    return bounded.Recognizer(arrays, settings.ccp)
