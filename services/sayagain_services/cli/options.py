"""Options that several commands share."""

from typing import Annotated

import typer

from sayagain.recognizing import voter_list as voter_list

Vocab = Annotated[str, typer.Option("--vocab", metavar="NAME", help="The vocabulary.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line, and nothing else.")]
Voters = Annotated[str | None, typer.Option(metavar="A,B", help="Ask only these voters, such as hmm,dtw.")]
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
Rate = Annotated[
    int | None,
    typer.Option(metavar="HZ", help="The input is raw signed 16-bit little-endian PCM at this rate."),
]
Channels = Annotated[int | None, typer.Option(metavar="N", help="Of raw PCM, or of the microphone.")]
StreamName = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="What results call this source, in `stream`.")
]
