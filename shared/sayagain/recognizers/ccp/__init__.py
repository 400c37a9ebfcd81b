"""Correlation portraits, after Galitskaya and Krasheninnikov (2020).

A portrait has a row for each segment of a command and a column for each lag. An autocorrelation portrait
correlates a pronunciation with itself, and a cross-correlation portrait with another.
"""

from sayagain.arrays import Arrays
from sayagain.recognizers import base
from sayagain.recognizers.ccp import bounded, spotted
from sayagain.recognizers.ccp.portraits import portrait
from sayagain.settings import Settings

__all__ = ["Recognizer", "portrait", "train"]


def train(lesson: base.Lesson) -> Arrays:
    return spotted.train(lesson) if lesson.settings.ccp.form == "spotted" else bounded.train(lesson)


def Recognizer(arrays: Arrays, settings: Settings) -> base.Recognizer:
    if settings.ccp.form == "spotted":
        return spotted.Recognizer(arrays, settings.ccp)
    return bounded.Recognizer(arrays, settings.ccp)
