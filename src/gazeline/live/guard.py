"""Keeps other web sites, open in the same browser, from reading or driving the server."""

from collections.abc import Callable, Collection
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from gazeline.errors import UsageError

_OPEN_TO_ALLOWED = ("/rows", "/markers")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_MAX_REFUSALS_TOLD = 20
_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def origin_of(url: str) -> str:
    """The site of an address, spelled as browsers send it.

    >>> origin_of("HTTPS://Lab.example:443/study/index.html")
    'https://lab.example'
    """
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        host = (parts.hostname or "").encode("idna").decode()
        if parts.scheme in _DEFAULT_PORTS and host and all(letter.isalnum() or letter in ".-_:" for letter in host):
            port = "" if parts.port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{parts.port}"
            return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}"
    raise UsageError(
        f"--allow-origin takes one site's address, such as http://localhost:8000, not {url!r}; "
        "a page that is opened as a file has none, so serve it with python -m http.server"
    )


class OriginGuard:
    """ASGI middleware. Programs other than browsers send neither Origin nor Sec-Fetch-Site, and pass.

    The `allowed` origins reach rows and markers only. `report` hears once of each site that is refused.
    """

    def __init__(self, app: ASGIApp, allowed: Collection[str], report: Callable[[str], None]) -> None:
        self._app, self._allowed, self._report = app, allowed, report
        self._told: set[str] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or not (refusal := self._refusal(scope)):
            await self._app(scope, receive, send_with_headers)
            return
        if refusal not in self._told and len(self._told) < _MAX_REFUSALS_TOLD:
            self._told.add(refusal)
            self._report(refusal)
        if scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            advice = PlainTextResponse("Type or paste the address that gazeline printed into the address bar.", 403)
            await advice(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        origin = headers.get("origin", f"http://{host}")
        # A site that points its own name at this computer (DNS rebinding) still sends that name.
        if host.partition(":")[0] not in ("127.0.0.1", "localhost"):
            return f"refused a request for the host {host[:100]!a}: use 127.0.0.1"
        if origin == f"http://{host}" and headers.get("sec-fetch-site", "none") in ("none", "same-origin"):
            return None
        is_open = scope["type"] == "websocket" and scope["path"] in _OPEN_TO_ALLOWED
        if is_open and origin in self._allowed:
            return None
        try:
            site = origin_of(headers.get("origin") or headers.get("referer", ""))[:300]
        except UsageError:
            return "refused a page that names no site, such as one opened as a file"
        if is_open:
            return f"refused {site}: if that is your experiment, start gazeline with --allow-origin {site}"
        return f"refused {site}: other sites can be allowed only the WebSockets /rows and /markers"
