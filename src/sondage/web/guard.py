"""Who may call, and with how much. Every request passes here before it is parsed."""

from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 2**20  # bytes
PUBLIC = ("/", "/docs", "/openapi.json")  # like /static, they hold nothing of the campaign
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; connect-src 'self'; "
    "img-src data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]

Refusal = tuple[int, str]


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _host_of(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    def _refusal(self, method: str, path: str, headers: Headers) -> Refusal | None:
        host, is_public = headers.get("host", ""), path in PUBLIC or path.startswith("/static/")
        # A site can point its own name at this machine. With a token, that gains it nothing.
        if not self.token and not is_loopback(_host_of(host)):
            return 403, "Call this service as localhost or 127.0.0.1. Other names need a token."
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        origin = headers.get("origin", f"http://{host}")
        if origin not in (f"http://{host}", f"https://{host}") or (is_foreign and not is_public):
            return 403, "A page from another site cannot use this service."
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_known = scheme.lower() == "bearer" and compare_digest(
            given.encode(), (self.token or "").encode()
        )
        if self.token and not (is_public or is_known):
            return 401, 'Send the token in a header, as "Authorization: Bearer TOKEN".'
        kind = headers.get("content-type", "").partition(";")[0].strip().lower()
        if method == "POST" and kind != "application/json":
            return 415, 'Send JSON, with the header "Content-Type: application/json".'
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        refusal = self._refusal(scope["method"], scope["path"], Headers(scope=scope))
        received, size = list[Message](), 0
        while not refusal and (not received or received[-1].get("more_body")):
            received.append(await receive())
            size += len(received[-1].get("body", b""))
            if size > MAX_BODY:
                refusal = (
                    413,
                    f"A request can have at most {MAX_BODY // 2**20} MB. Send it in parts.",
                )

        async def receive_again() -> Message:
            return received.pop(0) if received else await receive()

        if refusal:
            status, detail = refusal
            challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            answer: ASGIApp = JSONResponse({"detail": detail}, status, challenge)
        else:
            answer = self.app
        await answer(scope, receive_again, send_guarded)
