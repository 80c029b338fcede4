"""The routes."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from standout import __version__
from standout.errors import InputError, StandoutError, TooLargeError
from standout.photos.write import FORMATS, format_named
from standout.server.forms import FIELDS, Fields, read_fields
from standout.server.gate import Gate
from standout.server.metrics import Metrics
from standout.server.settings import Settings
from standout.subject.options import Kind
from standout.subject.segmenter import Segmenter

PAGE = Path(__file__).parent / "page"
POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"
SUMMARIES = {
    "cut": "The subject, on transparency or a new background",
    "mask": "The subject's mask",
    "crop": "A crop around the subject",
    "explain": "Each stage and patch, in one picture",
}
REFUSALS = {
    400: "The upload is not a photo that can be read",
    401: "The API key is missing or wrong",
    413: "Too many bytes or pixels",
    422: "A wrong option, or a photo with no subject",
    503: "The queue is full; see Retry-After",
}


class Service:
    """Does the work of a request, on a pool with a thread for each core."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.segmenter = cache(self._segmenter)
        self.cores = self.segmenter(settings.model).cores
        self.pool = ThreadPoolExecutor(self.cores)
        self.running = 0

    def _segmenter(self, model: str) -> Segmenter:
        settings = self.settings
        segmenter = Segmenter(
            model, device=settings.device, threads=settings.threads, max_megapixels=settings.max_megapixels
        )
        segmenter.load()
        return segmenter

    async def answer(self, kind: Kind, fields: Fields) -> Response:
        self.running += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self.pool, self._answer, kind, fields)
        finally:
            self.running -= 1

    def _answer(self, kind: Kind, fields: Fields) -> Response:
        style = fields.style(kind, self.settings.max_megapixels)
        format = None if fields.format == "json" else format_named(fields.format)
        segmenter = self.segmenter(fields.model or self.settings.model).varied(fields.patches, fields.edges)
        subject = segmenter.segment(fields.file, "file", alone=self.running == 1)
        if format is None:
            return JSONResponse(subject.facts())
        headers = {f"X-Standout-{key.title()}": json.dumps(value) for key, value in subject.facts().items()}
        content = subject.encode(style, format, fields.quality)
        return Response(content, headers=headers | {"Cache-Control": "no-store"}, media_type=f"image/{format.name}")


def create_app(settings: Settings | None = None) -> FastAPI:
    settings = settings or Settings()
    service, metrics = Service(settings), Metrics()
    app = FastAPI(title="standout", version=__version__, redoc_url=None)
    app.add_middleware(Gate, settings=settings, capacity=service.cores + settings.queue, metrics=metrics)
    app.mount("/page", StaticFiles(directory=PAGE))
    for kind in FIELDS:
        _add_route(app, service, kind)

    @app.exception_handler(StandoutError)
    async def refuse(request: Request, error: StandoutError) -> Response:
        status = 413 if isinstance(error, TooLargeError) else 400 if isinstance(error, InputError) else 422
        return JSONResponse({"detail": str(error)}, status)

    @app.exception_handler(ClientDisconnect)
    async def let_go(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=400)

    @app.get("/healthz", summary="Whether the service is up")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", summary="Prometheus metrics", response_class=Response)
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": POLICY})

    return app


def _add_route(app: FastAPI, service: Service, kind: Kind) -> None:
    body = {"required": True, "content": {"multipart/form-data": {"schema": FIELDS[kind].model_json_schema()}}}
    picture: dict[str, Any] = {"content": {f"image/{name}": {} for name in FORMATS} | {"application/json": {}}}

    @app.post(
        f"/v1/{kind}",
        summary=SUMMARIES[kind],
        operation_id=kind,
        response_class=Response,
        responses={200: picture, **{status: {"description": cause} for status, cause in REFUSALS.items()}},
        openapi_extra={"requestBody": body},
        dependencies=[Depends(HTTPBearer(auto_error=False))],  # for the OpenAPI page; the gate does the checking
    )
    async def route(request: Request) -> Response:
        return await service.answer(kind, await read_fields(request, kind))


def serve(settings: Settings) -> None:
    """Run until interrupted, then finish the requests in flight."""
    cv2.setNumThreads(1)
    uvicorn.run(create_app(settings), host=settings.host, port=settings.port, server_header=False, proxy_headers=False)
