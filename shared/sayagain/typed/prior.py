"""How likely a model finds a sentence when it hears nothing. A command is no less likely for being rare."""

from collections.abc import Sequence

from sayagain.arrays import Floats
from sayagain.pretrained.decoder import ROOT
from sayagain.pretrained.transcriber import Transcriber

type TokenString = tuple[int, ...]

MOST_KEPT = 20_000


class Prior:
    def __init__(self, model: Transcriber, prompt: Sequence[int], silence: Floats) -> None:
        self._model, self._prompt, self._silence = model, tuple(prompt), model.encode(silence)
        self._known: dict[TokenString, float] = {}

    def __call__(self, strings: Sequence[TokenString]) -> dict[TokenString, float]:
        """The log-probability of each."""
        known = self._known
        if new := [string for string in strings if string not in known]:
            known = self._known = (
                known if len(known) < MOST_KEPT else {s: known[s] for s in strings if s in known}
            )
            known.update(zip(new, self._scores(new), strict=True))
        return {string: known[string] for string in strings}

    def _scores(self, strings: Sequence[TokenString]) -> list[float]:
        first = len(self._prompt)
        nodes: dict[TokenString, int] = {(): ROOT}
        wholes = [self._prompt + string for string in strings]
        for whole in wholes:
            for length in range(1, len(whole)):
                nodes.setdefault(whole[:length], len(nodes) - 1)
        starts = list(nodes)[1:]
        log_probs, _ = self._model.tree(self._silence).grow(
            [s[-1] for s in starts], [nodes[s[:-1]] for s in starts]
        )
        return [
            float(
                log_probs[
                    [nodes[whole[:length]] for length in range(first, len(whole))], [*whole[first:]]
                ].sum()
            )
            for whole in wholes
        ]
