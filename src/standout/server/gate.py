"""Who may ask, how much they may send, and how many at once. All of it is decided before an upload is read."""

import asyncio
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from standout.server.metrics import Metrics
from standout.server.settings import Settings, is_loopback

UPLOAD_SECONDS = 60  # a stalled upload must not keep its place in the queue
PROTECTED = ("/v1/", "/metrics")


class Gate:
    def __init__(self, app: ASGIApp, settings: Settings, capacity: int, metrics: Metrics) -> None:
        self.app, self.settings, self.capacity, self.metrics = app, settings, capacity, metrics
        self.max_bytes = int(settings.max_megabytes * 1e6)
        self.admitted = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(PROTECTED):
            await self.app(scope, receive, send)
            return
        work = scope["method"] == "POST"
        send = self.metrics.counting(scope["path"], send) if work else send
        try:
            self._check(Headers(scope=scope), work)
        except HTTPException as refusal:
            await JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)(scope, receive, send)
            return
        self.admitted += work
        self.metrics.in_flight.set(self.admitted)
        try:
            await self.app(scope, self._limited(receive), send)
        finally:
            self.admitted -= work
            self.metrics.in_flight.set(self.admitted)

    def _check(self, headers: Headers, work: bool) -> None:
        host = headers.get("host", "")
        if self.settings.api_key:
            given = headers.get("x-api-key") or headers.get("authorization", "").partition(" ")[2]
            if not secrets.compare_digest(given.encode("latin-1"), self.settings.api_key.encode()):
                raise HTTPException(
                    401, "send the API key as 'Authorization: Bearer KEY'", {"WWW-Authenticate": "Bearer"}
                )
        elif not is_loopback(_host_name(host)):  # a web page can point a name of its own at 127.0.0.1
            raise HTTPException(403, "without an API key, the service answers only to localhost")
        if (
            "origin" in headers
            and headers["origin"].partition("://")[2] != host
            and headers.get("sec-fetch-site") != "same-origin"
        ):
            raise HTTPException(403, "requests from other sites' pages are refused")
        self._check_size(int(headers.get("content-length", 0)))
        if work and self.admitted >= self.capacity:
            raise HTTPException(503, "the queue is full; try again shortly", {"Retry-After": "1"})

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise HTTPException(413, f"the request is past the limit of {self.settings.max_megabytes:g} MB")

    def _limited(self, receive: Receive) -> Receive:
        """A chunked upload states no length, so bytes are counted as they come."""
        size, deadline = 0, asyncio.get_running_loop().time() + UPLOAD_SECONDS

        async def limited() -> Message:
            nonlocal size
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"the upload took more than {UPLOAD_SECONDS} seconds") from None
            size += len(message.get("body", b""))
            self._check_size(size)
            return message

        return limited


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
