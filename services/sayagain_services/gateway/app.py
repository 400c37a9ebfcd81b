"""The routes, the console's files and the error handling, put together behind the guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response, WebSocket
from fastapi.exceptions import RequestValidationError, ValidationException, WebSocketRequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from sayagain.errors import SayagainError
from sayagain.queue.async_client import AsyncClient
from sayagain.result import Failure, Result
from sayagain_services.gateway import history, recognition, sentences, sound, takes, vocabularies, watching
from sayagain_services.gateway.guard import Guard
from sayagain_services.gateway.replies import (
    PROBLEMS,
    Problem,
    components,
    error_response,
    reply,
    result_response,
)

CONSOLE = Path(__file__).with_name("console")

_ABOUT = """Offline voice commands that work in heavy noise.

Live audio goes to the WebSocket `/api/vocabularies/{vocab}/listen?rate_hz=16000`, which OpenAPI cannot
describe. Send it signed 16-bit little-endian PCM in binary messages, the text `flush` to end an utterance at
once, and `end` to finish. Each text message that comes back is a `Result`."""


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        token = {"type": "http", "scheme": "bearer", "description": "SAYAGAIN_TOKEN, if the gateway has one."}
        return super().openapi() | {
            "components": {"schemas": components(), "securitySchemes": {"token": token}},
            "security": [{"token": []}, {}],
        }


class _WholeNames:
    """Routes are matched after %2F is decoded, so the name "a/history" would address another thing of "a"."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if (path := scope.get("raw_path", b"")).startswith(b"/api/") and b"%2f" in path.lower():
            app = error_response(SayagainError("bad_name", 'a vocabulary\'s name cannot hold a "/"'))
        await app(scope, receive, send)


def create_app(redis_url: str, token: str) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with AsyncClient(redis_url) as app.state.client:
            yield

    app = _Api(
        title="sayagain",
        description=_ABOUT,
        version=version("sayagain"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load from a CDN.
        redoc_url=None,
        # A name that ends in "/" or is missing must not be redirected to the vocabulary that holds it.
        redirect_slashes=False,
        responses=PROBLEMS,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers={
            SayagainError: _refuse,
            RequestValidationError: _refuse_parameters,
            WebSocketRequestValidationError: _refuse_socket,
            HTTPException: _refuse_request,
            ClientDisconnect: _forget,
        },
    )
    app.state.held_bytes = 0
    app.add_middleware(_WholeNames)
    app.add_middleware(Guard, token=token)
    for module in (recognition, sound, vocabularies, takes, sentences, history, watching):
        app.include_router(module.router, prefix="/api")
    app.include_router(watching.probes)
    app.add_route("/", lambda _: FileResponse(CONSOLE / "index.html"), include_in_schema=False)
    app.add_route("/docs", lambda _: FileResponse(CONSOLE / "docs.html"), include_in_schema=False)
    app.mount("/console", StaticFiles(directory=CONSOLE))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    return app


async def _refuse(request: Request, error: SayagainError) -> Response:
    if request.scope.get("endpoint") is recognition.recognize:  # Its answer is a result, come what may.
        return result_response(Result(error=Failure(error.code, error.message)))
    return error_response(error)


def _bad_parameters(error: ValidationException) -> SayagainError:
    return SayagainError(
        "bad_request", "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
    )


async def _refuse_parameters(request: Request, error: ValidationException) -> Response:
    return await _refuse(request, _bad_parameters(error))


async def _refuse_socket(socket: Any, error: ValidationException) -> Any:
    assert isinstance(socket, WebSocket)
    await recognition.accept(socket)
    await recognition.refuse(socket, _bad_parameters(error))


async def _refuse_request(_request: Request, error: HTTPException) -> Response:
    code = "not_found" if error.status_code == 404 else "bad_request"
    response = reply(Problem(Failure(code, error.detail)), error.status_code)
    response.headers.update(error.headers or {})
    return response


async def _forget(_request: Request, _error: ClientDisconnect) -> Response:
    return Response(status_code=400)
