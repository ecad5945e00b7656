"""The service put together: the API, the live page, and the guard around both."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path
from secrets import token_urlsafe
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer

from sondage import __version__
from sondage.campaign.campaign import Campaign
from sondage.errors import Exhausted, SondageError
from sondage.report.views import pages
from sondage.store.idempotency import IdReused
from sondage.web import api, manual
from sondage.web.guard import Guard, is_loopback
from sondage.web.watcher import Watcher

SHORTEST_TOKEN = 16
GRACE = 3  # seconds for requests under way, once the service is told to end
SHARED, OWN = (
    ("plotly.min.js", "report.js", "report.css"),
    ("calls.js", "live.js", "manual.js", "forms.css"),
)


def application(folder: Path, token: str | None = None, deadline: float | None = None) -> FastAPI:
    acting, looking = Campaign.open(folder, deadline=deadline), Campaign.open(folder)
    watcher, template = (
        Watcher(folder.expanduser().absolute()),
        pages.templates(__package__).get_template,
    )

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        watcher.close()

    # FastAPI's own pages for the API load their scripts from the internet.
    app = FastAPI(
        title="Sondage", version=__version__, docs_url=None, redoc_url=None, lifespan=lifespan
    )
    announced = [Depends(HTTPBearer(auto_error=False))] if token else []  # the guard enforces it
    app.include_router(api.routes(api.Clerk(acting), api.Clerk(looking)), dependencies=announced)
    app.add_middleware(Guard, token=token)
    app.exception_handler(SondageError)(_refused)
    app.exception_handler(RequestValidationError)(_malformed)

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return HTMLResponse(template("live.html").render())

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        return HTMLResponse(
            template("manual.html").render(operations=manual.operations(app.openapi()))
        )

    @app.get("/static/{name}", include_in_schema=False)
    def static(name: str) -> Response:
        if name not in SHARED + OWN:
            raise HTTPException(404)
        text = (
            pages.asset(name)
            if name in SHARED
            else (files(__package__) / "static" / name).read_bytes()
        )
        return Response(text, media_type="text/css" if name.endswith(".css") else "text/javascript")

    @app.get("/news", include_in_schema=False)
    async def news(seen: str = "", eager: bool = False) -> Response:
        contents = await watcher.news(seen, eager)
        return Response(contents, 200 if contents else 204, media_type="application/json")

    return app


async def _refused(_: Request, error: SondageError) -> Response:
    status = 409 if isinstance(error, Exhausted | IdReused) else 400
    return api.json_response({"detail": str(error)}, status)


async def _malformed(_: Request, error: RequestValidationError) -> Response:
    return api.json_response({"detail": f"{_complaint(error.errors()[0])}. See /docs."}, 400)


def _complaint(error: dict[str, Any]) -> str:
    if error["type"] == "json_invalid":
        return f"The body is not JSON: {error['ctx']['error']}"
    # The place also names the member of a union that was tried, such as list[dict[str,any]].
    place = [str(part) for part in error["loc"][1:] if "[" not in str(part)]
    if not place:
        return 'The body must be a JSON object, like {"run": 1}'
    return f"{'.'.join(place)}: {error['msg'].removeprefix('Value error, ')}"


class Service:
    """It is listening once it is made, and answers once it is `run`."""

    def __init__(
        self,
        folder: Path,
        host: str,
        port: int,
        token: str | None = None,
        deadline: float | None = None,
    ) -> None:
        _require_safety(host, token)
        app = application(folder, token, deadline)
        settings: dict[str, Any] = {"log_level": "warning", "ws": "none", "proxy_headers": False}
        self.server = uvicorn.Server(
            uvicorn.Config(app, timeout_graceful_shutdown=GRACE, timeout_keep_alive=300, **settings)
        )
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            raise SondageError(
                f"Cannot listen on {host}, port {port}: {error}. Try another --port."
            ) from None
        # Without this, each small answer would wait 40 ms for the caller's acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if host in ("", "0.0.0.0", "::"):
            name = socket.gethostname()
        else:
            name = f"[{host}]" if ":" in host else host
        _, bound_port, *_ = self._socket.getsockname()
        self.url = f"http://{name}:{bound_port}"

    def run(self) -> None:
        with self._socket:
            self.server.run([self._socket])


def _require_safety(host: str, token: str | None) -> None:
    hint = f"Give one in SONDAGE_TOKEN or with --token, such as {token_urlsafe(18)}"
    if token is None and not is_loopback(host):
        raise SondageError(
            f"Other machines could reach {host or 'this one'}, so it needs a token. {hint}"
        )
    if token is not None and not (
        len(token) >= SHORTEST_TOKEN and all("!" <= c <= "~" for c in token)
    ):
        raise SondageError(
            f"A token needs at least {SHORTEST_TOKEN} ASCII characters, and no spaces. {hint}"
        )
