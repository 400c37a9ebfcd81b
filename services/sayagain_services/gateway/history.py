"""Recent utterances, which a vocabulary keeps only if its `history` setting asks for them."""

from fastapi import APIRouter, Request, Response

from sayagain.backend import Enrollment, HistoryEntry
from sayagain_services.gateway.inputs import Command, Speaker, Vocab, client_of
from sayagain_services.gateway.replies import reply, returns, returns_file

router = APIRouter(prefix="/vocabularies/{vocab}/history", tags=["History"])


@router.get("", responses=returns(list[HistoryEntry]))
async def list_history(request: Request, vocab: Vocab) -> Response:
    """The newest first."""
    return reply(await client_of(request).history(vocab))


@router.delete("", status_code=204)
async def clear_history(request: Request, vocab: Vocab) -> None:
    await client_of(request).clear_history(vocab)


@router.get("/{entry}", response_class=Response, responses=returns_file("audio/wav"))
async def get_utterance(request: Request, vocab: Vocab, entry: str) -> Response:
    return Response(await client_of(request).history_audio(vocab, entry), media_type="audio/wav")


@router.post("/{entry}/correct", responses=returns(Enrollment))
async def correct_utterance(
    request: Request, vocab: Vocab, entry: str, command: Command, speaker: Speaker = None
) -> Response:
    """Add the utterance as a take of the command that was meant."""
    return reply(await client_of(request).correct(vocab, entry, command, speaker=speaker))


@router.delete("/{entry}", status_code=204)
async def erase_utterance(request: Request, vocab: Vocab, entry: str) -> None:
    await client_of(request).clear_history(vocab, entry)
