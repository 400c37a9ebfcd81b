"""Manage vocabularies and their commands, and undo removals."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from sayagain.backend import Enrollment, Removal, VocabularyInfo
from sayagain.evaluation.outcome import Evaluation, Plan
from sayagain_services.gateway.inputs import (
    FILE_BODY,
    ArchiveBody,
    Command,
    JsonBody,
    NewName,
    Only,
    Purge,
    TakeCount,
    Vocab,
    Wait,
    client_of,
    json_body,
    parse_json,
)
from sayagain_services.gateway.replies import REMOVES, removed, reply, returns, returns_file, schema_of

router = APIRouter(tags=["Vocabularies"])

_PATCH = {"type": "object", "examples": [{"language": "uk", "min_confidence": 0.8}]}


@router.get("/vocabularies", responses=returns(list[VocabularyInfo]))
async def list_vocabularies(request: Request) -> Response:
    return reply(await client_of(request).vocabularies())


@router.post("/vocabularies", responses=returns(VocabularyInfo))
async def create_vocabulary(request: Request, name: str) -> Response:
    """Make an empty vocabulary, unless it exists."""
    return reply(await client_of(request).create(name))


@router.get("/vocabularies/{vocab}", responses=returns(VocabularyInfo))
async def describe_vocabulary(request: Request, vocab: Vocab) -> Response:
    """Its commands, their takes, its settings, and how far it is trained."""
    return reply(await client_of(request).describe(vocab))


@router.post("/vocabularies/{vocab}/rename", responses=returns(VocabularyInfo))
async def rename_vocabulary(request: Request, vocab: Vocab, to: NewName) -> Response:
    return reply(await client_of(request).rename(vocab, to))


@router.delete("/vocabularies/{vocab}", status_code=204, responses=REMOVES)
async def remove_vocabulary(
    request: Request, vocab: Vocab, n_takes: TakeCount = None, purge: Purge = False
) -> Response:
    """Remove it with all its recordings."""
    return removed(await client_of(request).remove(vocab, n_takes=n_takes, purge=purge))


@router.patch(
    "/vocabularies/{vocab}/settings", responses=returns(VocabularyInfo), openapi_extra=json_body(_PATCH)
)
async def change_settings(request: Request, vocab: Vocab, body: JsonBody, wait: Wait = False) -> Response:
    """Apply a JSON merge patch to `Settings`; null restores a default. A new vocabulary is made."""
    changes = parse_json(body[0].content, dict[str, Any], "settings")
    return reply(await client_of(request).configure(vocab, changes, wait=wait))


@router.post("/vocabularies/{vocab}/commands", responses=returns(VocabularyInfo))
async def add_command(
    request: Request,
    vocab: Vocab,
    command: Command,
    typed: Annotated[bool, Query(description="Recognize it from its text, with no takes.")] = False,
    wait: Wait = False,
) -> Response:
    """Add a command that waits for its takes, or a typed one."""
    return reply(await client_of(request).add_commands(vocab, [command], typed=typed, wait=wait))


@router.post("/vocabularies/{vocab}/commands/rename", responses=returns(VocabularyInfo))
async def rename_command(
    request: Request, vocab: Vocab, command: Command, to: NewName, wait: Wait = False
) -> Response:
    """The command keeps its takes and its threshold."""
    return reply(await client_of(request).rename_command(vocab, command, to, wait=wait))


@router.delete("/vocabularies/{vocab}/commands", status_code=204, responses=REMOVES)
async def remove_command(
    request: Request, vocab: Vocab, command: Command, n_takes: TakeCount = None, purge: Purge = False
) -> Response:
    """Once this has answered, the command is not returned again."""
    return removed(await client_of(request).remove(vocab, command, n_takes=n_takes, purge=purge))


@router.get(
    "/vocabularies/{vocab}/archive", response_class=Response, responses=returns_file("application/zip")
)
async def export_vocabulary(
    request: Request,
    vocab: Vocab,
    skip_missing: Annotated[bool, Query(description="Leave out takes whose files are lost.")] = False,
) -> Response:
    archive = await client_of(request).export_archive(vocab, skip_missing=skip_missing)
    return Response(archive, media_type="application/zip")


@router.post("/vocabularies/{vocab}/archive", responses=returns(Enrollment), openapi_extra=FILE_BODY)
async def import_vocabulary(
    request: Request,
    vocab: Vocab,
    files: ArchiveBody,
    replace: Annotated[bool, Query(description="Put the archive in the vocabulary's place.")] = False,
    wait: Wait = False,
) -> Response:
    """Merge an exported archive into the vocabulary, which keeps its settings."""
    return reply(await client_of(request).import_archive(vocab, files[0].content, replace=replace, wait=wait))


@router.post(
    "/vocabularies/{vocab}/evaluation",
    responses=returns(Evaluation),
    openapi_extra=json_body(schema_of(Plan), required=False),
)
async def evaluate(
    request: Request,
    vocab: Vocab,
    body: JsonBody,
    wait: Annotated[bool, Query(description="Answer once the evaluation is done.")] = False,
) -> Response:
    """Start to test the vocabulary on its own takes, in noise."""
    plan = parse_json(body[0].content or b"{}", Plan, "evaluation options")
    return reply(await client_of(request).evaluate(vocab, plan, wait=wait))


@router.get("/vocabularies/{vocab}/evaluation", responses=returns(Evaluation | None))
async def get_evaluation(request: Request, vocab: Vocab) -> Response:
    """The evaluation that is running, or else the last one, or null."""
    return reply(await client_of(request).evaluation(vocab))


@router.get("/removals", responses=returns(list[Removal]))
async def list_removals(request: Request, vocab: Only) -> Response:
    """What can still be restored, the newest first."""
    return reply(await client_of(request).removals(vocab))


@router.post("/vocabularies/{vocab}/restore", responses=returns(VocabularyInfo))
async def restore(
    request: Request,
    vocab: Vocab,
    removal: Annotated[str | None, Query(description="A removal's id. The default is the newest.")] = None,
) -> Response:
    """Undo a removal."""
    return reply(await client_of(request).restore(vocab, removal))


@router.delete("/vocabularies/{vocab}/removals", status_code=204)
async def purge_removals(request: Request, vocab: Vocab) -> None:
    """Erase for good all that was removed from the vocabulary."""
    await client_of(request).purge(vocab)
