"""Stage 5: fuse the voters' scores into one result, or reject the sound."""

from sayagain.vote.decision import choose_voters, decide

__all__ = ["choose_voters", "decide"]
