"""Send commands over HTTP."""

import logging
import ssl
from collections.abc import Mapping
from http import HTTPStatus

import httpx

from sayagain.delivery.outlet import TIMEOUT_S, Delivery, Refused
from sayagain.errors import SayagainError

JSON = {"Content-Type": "application/json"}

_LATER = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS}


def check_url(url: str, setting: str) -> None:
    """Messages call the URL `setting`, since a webhook's URL is its secret."""
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise SayagainError("bad_setting", f"{setting} must look like http[s]://host[:port]/path")


class Http:
    def __init__(self) -> None:
        logging.getLogger("httpx").setLevel(logging.WARNING)  # It logs URLs.
        # No proxy from the environment: commands go to the named host and nowhere else.
        self._client = httpx.Client(
            trust_env=False, verify=ssl.create_default_context(), limits=httpx.Limits(max_connections=None)
        )

    def request(
        self, delivery: Delivery, method: str, url: str, body: bytes | None, headers: Mapping[str, str]
    ) -> None:
        def check_expiry(step: str, _details: object) -> None:
            if step.endswith("send_request_headers.started"):  # Connecting may have used up the time.
                delivery.time_left_s()

        try:
            with self._client.stream(
                method,
                url,
                content=body,
                headers=headers,
                timeout=httpx.Timeout(TIMEOUT_S, connect=delivery.time_left_s()),
                extensions={"trace": check_expiry},
            ) as response:
                answer = f"the server answered {response.status_code}"
        except httpx.TransportError as error:
            raise OSError(f"{type(error).__name__}: {error}") from error
        if response.is_server_error or response.status_code in _LATER:
            raise OSError(answer)
        if not response.is_success:
            raise Refused(answer)

    def close(self) -> None:
        self._client.close()


class Webhook(Http):
    name = "webhook"

    def __init__(self, url: str, setting: str) -> None:
        check_url(url, setting)
        super().__init__()
        self._url = url

    def send(self, delivery: Delivery) -> None:
        self.request(delivery, "POST", self._url, delivery.body, JSON)
