"""Options that several commands share."""

from typing import Annotated

import typer

Vocab = Annotated[str, typer.Option("--vocab", metavar="NAME", help="The vocabulary.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line, and nothing else.")]
Voters = Annotated[
    str | None, typer.Option(metavar="A,B", help="Ask only these, of ccp, dtw, gmm, hmm, hybrid and kohonen.")
]
NoiseChannel = Annotated[
    int | None,
    typer.Option(metavar="N", min=0, help="The channel, counted from 0, that hears only the noise."),
]
Wait = Annotated[
    bool, typer.Option(help="Wait for every voter, or return once the quick ones are ready and train behind.")
]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="The microphone: its number, or part of its name.")
]


def voter_list(voters: str | None) -> list[str] | None:
    return None if voters is None else [name.strip() for name in voters.split(",")]
