"""From a vocabulary's recordings to a model."""

from sayagain.training.retune import retune
from sayagain.training.train import train

__all__ = ["retune", "train"]
