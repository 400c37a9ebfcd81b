"""A vocabulary's sentences.yaml, and the script that teaches its words."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response

from sayagain.backend import VocabularyInfo
from sayagain.errors import SayagainError
from sayagain.grammar import compile_grammar
from sayagain.grammar.document import GrammarError
from sayagain.result import Failure
from sayagain.vocabulary.folder import decode_sentences
from sayagain.vocabulary.words import script_for
from sayagain_services.gateway.heavy import in_turn
from sayagain_services.gateway.inputs import FILE_BODY, SentencesBody, Vocab, Wait, client_of
from sayagain_services.gateway.replies import reply, returns, returns_file

router = APIRouter(tags=["Sentences"])


class SentencesCheck(msgspec.Struct, frozen=True):
    """What the sentences hold or, with `error`, what is wrong with them. `line` counts from 1."""

    intents: tuple[str, ...] = ()
    n_words: int = 0
    n_sentences: int = 0
    error: Failure | None = None
    line: int | None = None


def _check(file: bytes) -> SentencesCheck:
    try:
        graph = compile_grammar(decode_sentences(file))
    except SayagainError as error:
        line = error.line if isinstance(error, GrammarError) else None
        return SentencesCheck(error=Failure(error.code, error.message), line=line)
    return SentencesCheck(graph.intents, len(graph.words), graph.n_sentences)


@router.post("/sentences/check", responses=returns(SentencesCheck), openapi_extra=FILE_BODY)
async def check_sentences(files: SentencesBody) -> Response:
    """Compile a sentences.yaml without storing it."""
    return reply(await in_turn(_check, files[0].content))


@router.get("/vocabularies/{vocab}/sentences", response_class=Response, responses=returns_file("text/plain"))
async def get_sentences(request: Request, vocab: Vocab) -> Response:
    """The text of sentences.yaml, which is empty if there is none."""
    return Response(await client_of(request).sentences(vocab), media_type="text/plain")


@router.put("/vocabularies/{vocab}/sentences", responses=returns(VocabularyInfo), openapi_extra=FILE_BODY)
async def set_sentences(request: Request, vocab: Vocab, files: SentencesBody, wait: Wait = False) -> Response:
    """Replace sentences.yaml. The old text can be restored like any removal."""
    return reply(await client_of(request).set_sentences(vocab, decode_sentences(files[0].content), wait=wait))


@router.delete("/vocabularies/{vocab}/sentences", status_code=204)
async def remove_sentences(request: Request, vocab: Vocab) -> None:
    await client_of(request).set_sentences(vocab, None, wait=False)


@router.get("/vocabularies/{vocab}/script", responses=returns(list[str]))
async def get_script(
    request: Request,
    vocab: Vocab,
    takes: Annotated[int, Query(ge=1, le=20, description="How many times each word is to be said.")] = 5,
    speaker: Annotated[str | None, Query(description="Count only this speaker's takes.")] = None,
) -> Response:
    """The sentences that are still to be recorded. Add each as a take, with the sentence as its `command`."""
    client = client_of(request)
    if (text := await client.sentences(vocab)) is None:
        return reply([])
    return reply(await in_turn(script_for, await client.describe(vocab), text, takes, speaker))
