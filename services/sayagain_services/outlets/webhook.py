"""POST each command to a URL."""

import logging
import ssl
from http import HTTPStatus

import httpx

from sayagain.errors import SayagainError
from sayagain_services.outlets.outlet import TIMEOUT_S, Delivery, Refused

_LATER = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS}


class Webhook:
    name = "webhook"

    def __init__(self, url: str) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise SayagainError(
                "bad_setting", "SAYAGAIN_WEBHOOK_URL must look like http[s]://host[:port]/path"
            )
        logging.getLogger("httpx").setLevel(logging.WARNING)  # It logs URLs, and a webhook's is its secret.
        # No proxy from the environment: commands go to the named host and nowhere else.
        self._client = httpx.Client(trust_env=False, verify=ssl.create_default_context())

    def send(self, delivery: Delivery) -> None:
        def check_expiry(step: str, _details: object) -> None:
            if step.endswith("send_request_headers.started"):  # Connecting may have used up the time.
                delivery.time_left_s()

        try:
            with self._client.stream(
                "POST",
                self._url,
                content=delivery.body,
                headers={"Content-Type": "application/json"},
                timeout=min(TIMEOUT_S, delivery.time_left_s()),
                extensions={"trace": check_expiry},
            ) as response:
                answer = f"the webhook answered {response.status_code}"
        except httpx.TransportError as error:
            raise OSError(f"{type(error).__name__}: {error}") from error
        if response.is_server_error or response.status_code in _LATER:
            raise OSError(answer)
        if not response.is_success:
            raise Refused(answer)

    def close(self) -> None:
        self._client.close()
