"""The library's structs and errors as HTTP responses, and their place in the OpenAPI document."""

from typing import Any

import msgspec
from starlette.responses import Response

from sayagain.backend import Removal
from sayagain.errors import SayagainError
from sayagain.result import Failure, Result

_CODES = {
    401: ("unauthorized",),
    403: ("forbidden",),
    404: (
        "not_found",
        "unknown_vocabulary",
        "unknown_command",
        "unknown_take",
        "unknown_speaker",
        "unknown_removal",
        "unknown_entry",
        "no_audio",
    ),
    409: ("empty_vocabulary", "not_trained", "name_taken", "changed", "missing_takes", "evaluating"),
    413: ("too_large", "too_long", "too_many"),
    500: (
        "damaged_vocabulary",
        "storage_failed",
        "training_failed",
        "voters_failed",
        "dead_letter",
        "worker_failed",
    ),
    502: ("redis_refused", "redis_error"),
    503: ("busy", "unavailable", "model_lost", "model_unavailable"),
    504: ("timeout",),
    507: ("disk_full",),
}
_STATUS = {code: status for status, codes in _CODES.items() for code in codes}
_BAD_INPUT = 422
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_REMOVAL = "Sayagain-Removal"
_REF = "#/components/schemas/{name}"

_documented: list[Any] = []


class Problem(msgspec.Struct):
    """`code` is stable, for programs. `message` tells a person what to do."""

    error: Failure


def reply(value: object, status: int = 200) -> Response:
    body = value.to_json() if isinstance(value, Result) else msgspec.json.encode(value)
    return Response(body + b"\n", status, _HEADERS.get(status), "application/json")


def result_response(result: Result) -> Response:
    return reply(result, _STATUS.get(result.error.code, _BAD_INPUT) if result.error else 200)


def error_response(error: SayagainError) -> Response:
    return reply(Problem(Failure(error.code, error.message)), _STATUS.get(error.code, _BAD_INPUT))


def removed(removal: Removal) -> Response:
    return Response(status_code=204, headers={_REMOVAL: removal.id})


def schema_of(kind: Any) -> dict[str, Any]:
    """FastAPI describes only pydantic's types, so msgspec describes ours. `components` defines them."""
    _documented.append(kind)
    return msgspec.json.schema_components([kind], ref_template=_REF)[0][0]


def components() -> dict[str, Any]:
    return msgspec.json.schema_components(_documented, ref_template=_REF)[1]


def returns(kind: Any, status: int | str = 200, about: str = "Done") -> dict[int | str, dict[str, Any]]:
    return {status: {"description": about, "content": {"application/json": {"schema": schema_of(kind)}}}}


def returns_file(*media_types: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"description": "The file", "content": {media_type: {} for media_type in media_types}}}


REMOVES: dict[int | str, dict[str, Any]] = {
    204: {
        "description": "Removed",
        "headers": {_REMOVAL: {"description": "The id that `restore` takes.", "schema": {"type": "string"}}},
    }
}
PROBLEMS = returns(Problem, "4XX", "The request is at fault") | returns(Problem, "5XX", "The deployment is")
