"""The playground's HTTP API. Each route hands one job of `constrained.authoring` to a worker."""

import asyncio
import json
import mimetypes
import socket
import tomllib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import uvicorn
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from constrained.authoring import previews, stepping
from constrained.authoring.checker import Checker
from constrained.authoring.drafts import LANGUAGES, Draft, language_of
from constrained.authoring.runs import run_model
from constrained.authoring.tokenizer_files import downloaded_tokenizer
from constrained.authoring.trials import try_text
from constrained.authoring.worker import JobFailed, Worker
from constrained.errors import ConstrainedError
from constrained.extraction.hosts import DEFAULT_MODEL
from constrained.playground import messages
from constrained.playground.files import ChangedOnDisk, EditedFile, refusal_without_a_file
from constrained.playground.guard import OwnPageOnly

_Body = TypeVar("_Body", bound=BaseModel)
_FOLDER = Path(__file__).parent
_SUFFIXES = {language: suffix for suffix, language in reversed(LANGUAGES.items())}


class Playground:
    def __init__(self, file: EditedFile | None, *, model: str | None, tokenizer: str | None) -> None:
        self.file = file
        self.model = model or DEFAULT_MODEL
        self.tokenizer = tokenizer or self.model.removeprefix("mlx:")
        self.may_download = bool(model or tokenizer)
        """Nothing is downloaded unless the user has named it, or has asked for it on the page."""
        self.loaded_tokenizer: str | None = None
        # Apart, so that findings wait for no slow view, and killing either costs no loaded model.
        self.checks, self.views, self.runs = Checker(), Worker(is_urgent=False), Worker()

    async def setup(self) -> object:
        file = self.file and {
            "path": str(self.file.path),
            "name": self.file.path.name,
            "language": language_of(self.file.path),
            "is_built_in": self.file.is_built_in,
        }
        starters = tomllib.loads((_FOLDER / "starters.toml").read_text("utf-8"))
        return {"file": file, "starters": starters, "suffixes": _SUFFIXES, "model": self.model}

    async def read(self) -> object:
        return self._file().read()

    async def save(self, body: messages.SaveRequest) -> object:
        return self._file().save(body.text, body.version)

    async def check(self, body: messages.AboutDraft) -> object:
        return await self.checks.diagnose(self._draft(body))

    async def examples(self, body: messages.AboutDraft) -> object:
        return await self.checks.run_examples(self._draft(body))

    async def trial(self, body: messages.TryRequest) -> object:
        return await self.views.call(self._draft(body).run, try_text, body.text)

    async def samples(self, body: messages.SamplesRequest) -> object:
        return await self.views.call(
            self._draft(body).run, previews.samples, body.rule, body.count, body.seed
        )

    async def diagrams(self, body: messages.AboutDraft) -> object:
        return await self.views.call(self._draft(body).run, previews.diagrams)

    async def load_tokenizer(self, body: messages.TokenizerRequest) -> object:
        """Until this succeeds, masks are over single bytes."""
        problem = None
        try:
            cached_file = await self.views.call(downloaded_tokenizer, self.tokenizer)
            if cached_file or self.may_download or body.download:
                await self.views.call(stepping.prepare, self.tokenizer, seconds=None)
                self.loaded_tokenizer = self.tokenizer
        except JobFailed as error:
            problem = str(error)
        return {"name": self.tokenizer, "is_loaded": bool(self.loaded_tokenizer), "problem": problem}

    async def mask(self, body: messages.MaskRequest) -> object:
        place = self.loaded_tokenizer, body.path, body.position
        return await self.views.call(self._draft(body).run, stepping.mask_at, *place, body.search, body.limit)

    async def run(self, body: messages.RunRequest) -> Response:
        """One JSON object a line: the steps and then the ending, or an error."""
        settings = body.temperature, body.max_tokens, body.jump_forward
        job = self._draft(body).run, run_model, self.model, body.prompt, *settings

        async def lines() -> AsyncIterator[str]:
            try:
                async for item in self.runs.stream(*job):
                    yield json.dumps(_as_json(item)) + "\n"
            except JobFailed as error:
                yield json.dumps({"error": str(error)}) + "\n"

        return StreamingResponse(lines(), media_type="application/x-ndjson")

    def stop_workers(self) -> None:
        self.checks.close()
        self.views.close()
        self.runs.close()

    def _file(self) -> EditedFile:
        if self.file is None:
            raise ConstrainedError("the playground was started without a FILE")
        return self.file

    def _draft(self, body: messages.AboutDraft) -> Draft:
        if body.document == "file":
            path, refusal = self._file().path, self._file().refusal
        else:
            path, refusal = Path(f"scratch{_SUFFIXES[body.document]}"), refusal_without_a_file
        source = body.source.replace("\r\n", "\n")
        return Draft(path, source, body.start, body.options.model_dump(), refusal=refusal)


def serve(playground: Playground, listener: socket.socket) -> None:
    """Until Ctrl-C."""

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            playground.stop_workers()  # Else it would wait for their requests.
            await super().shutdown(sockets)

    config = uvicorn.Config(
        _application(playground), log_level="warning", ws="none", timeout_graceful_shutdown=2
    )
    Server(config).run([listener])


def _application(playground: Playground) -> Starlette:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise.
    routes = [
        _get("/api/setup", playground.setup),
        _get("/api/file", playground.read),
        _post("/api/save", messages.SaveRequest, playground.save),
        _post("/api/check", messages.AboutDraft, playground.check),
        _post("/api/examples", messages.AboutDraft, playground.examples),
        _post("/api/try", messages.TryRequest, playground.trial),
        _post("/api/samples", messages.SamplesRequest, playground.samples),
        _post("/api/diagrams", messages.AboutDraft, playground.diagrams),
        _post("/api/tokenizer", messages.TokenizerRequest, playground.load_tokenizer),
        _post("/api/mask", messages.MaskRequest, playground.mask),
        _post("/api/run", messages.RunRequest, playground.run),
        Mount("/", StaticFiles(directory=_FOLDER / "static", html=True)),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(OwnPageOnly)],
        exception_handlers=dict.fromkeys(
            [ConstrainedError, ValidationError, ClientDisconnect], _error_response
        ),
    )


def _get(path: str, handler: Callable[[], Awaitable[object]]) -> Route:
    async def endpoint(request: Request) -> Response:
        return _response(await handler())

    return Route(path, endpoint)


def _post(path: str, kind: type[_Body], handler: Callable[[_Body], Awaitable[object]]) -> Route:
    """The page aborts a request that a later edit has outdated, and that cancels the handler."""

    async def endpoint(request: Request) -> Response:
        if request.headers.get("content-type", "").partition(";")[0] != "application/json":
            return _response({"error": "the body must be JSON"}, 415)  # No HTML form can send that type.
        answer = asyncio.ensure_future(handler(kind.model_validate_json(await request.body())))
        disconnect = asyncio.ensure_future(request.receive())
        await asyncio.wait([answer, disconnect], return_when=asyncio.FIRST_COMPLETED)
        disconnect.cancel()
        if answer.cancel():
            raise ClientDisconnect
        result = answer.result()
        return result if isinstance(result, Response) else _response(result)

    return Route(path, endpoint, methods=["POST"])


def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        reasons = (": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
        return _response({"error": "; ".join(reasons)}, 400)
    return _response({"error": str(error)}, 409 if isinstance(error, ChangedOnDisk) else 422)


def _response(value: object, status: int = 200) -> Response:
    return Response(json.dumps(_as_json(value)), status, media_type="application/json")


def _as_json(value: Any) -> Any:
    """Named tuples and dataclasses become objects."""
    if hasattr(value, "_asdict") or is_dataclass(value):
        fields = value._asdict() if isinstance(value, tuple) else vars(value)  # type: ignore[attr-defined]
        return {name: _as_json(each) for name, each in fields.items()}
    return list(map(_as_json, value)) if isinstance(value, list) else value
