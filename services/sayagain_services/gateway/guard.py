"""Refuse callers that are not the user: whoever lacks the token, and other web sites in their browser."""

import hmac

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sayagain.errors import SayagainError
from sayagain_services.gateway.replies import error_response

_RESPONSE_HEADERS = [
    # No script but our own runs, even if a name were to reach the page as markup, and no site can frame it.
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


class Guard:
    """Checks every request and WebSocket handshake before any of its body is read."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        is_api = scope["path"].startswith("/api/")
        caching = (b"cache-control", b"no-store" if is_api else b"no-cache")

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_RESPONSE_HEADERS, caching]
            await send(message)

        refusal = self._refusal(scope, is_api)
        await (error_response(refusal) if refusal else self._app)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope, is_api: bool) -> SayagainError | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not is_api:  # The console's files and the health checks hold nothing of the user's.
            return None
        # Browsers name the calling page in Origin; for an image or a link they send only Sec-Fetch-Site.
        origin_differs = "origin" in headers and headers["origin"].lower().partition("://")[2] != host
        if origin_differs or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return SayagainError("forbidden", "another web site may not call the gateway")
        # This also stops a site that points its own name at this machine, and so is of the same origin.
        if not _shows(self._token, headers, scope.get("subprotocols", ())):
            return SayagainError(
                "unauthorized",
                "send the header `Authorization: Bearer TOKEN`: `sayagain token` prints the token",
            )
        return None


def _shows(token: bytes, headers: Headers, subprotocols: list[str]) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return hmac.compare_digest(given.strip().encode(), token)
    # A page cannot set a WebSocket's headers, and a URL would end up in logs.
    expected = f"bearer.{token.hex()}".encode()
    return any(hmac.compare_digest(offered.encode(), expected) for offered in subprotocols)
