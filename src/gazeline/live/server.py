"""The page's files, its WebSocket, the downloads, and the WebSocket from which other programs read rows."""

import asyncio
import json
import os
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from gazeline.errors import GazelineError
from gazeline.live.guard import SameOriginOnly
from gazeline.live.messages import MAX_MESSAGE_BYTES
from gazeline.live.session import Message, Session

Result = TypeVar("Result")

_PAGE = Path(__file__).parent / "page"
# Spelled out, because Windows takes media types from its registry, where .js is often plain text.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_TAKEN_OVER = 4000


class LiveServer:
    """Listens on loopback from the moment it is made. Port 0 takes any free one."""

    def __init__(self, session: Session, port: int) -> None:
        try:
            self._listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise GazelineError(f"port {port}: {os.strerror(error.errno or 0)}; choose another with --port") from error
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/"
        self._session = session
        self._worker = ThreadPoolExecutor(1, "gazeline-live")
        self._page: WebSocket | None = None
        self._newest_rows: list[Message] = []
        self._readers: set[asyncio.Event] = set()
        routes = [
            WebSocketRoute("/page", self._serve_page),
            WebSocketRoute("/rows", self._serve_rows),
            Route("/download/{name}", self._download),
            Route("/{name:path}", _page_file),
        ]
        config = uvicorn.Config(
            Starlette(routes=routes, middleware=[Middleware(SameOriginOnly)]),
            log_level="warning",
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,  # compressing a frame costs more than estimating it
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until Ctrl-C or `stop`."""
        with self._listener, self._worker, suppress(KeyboardInterrupt):
            self._server.run([self._listener])

    def stop(self) -> None:
        self._server.should_exit = True

    async def _in_session(self, work: Callable[..., Result], *arguments: object) -> Result:
        """The session is touched by one thread only, and never holds up the sockets."""
        return await asyncio.get_running_loop().run_in_executor(self._worker, work, *arguments)

    async def _serve_page(self, page: WebSocket) -> None:
        await page.accept()
        earlier, self._page = self._page, page
        if earlier:
            with suppress(WebSocketDisconnect, RuntimeError):
                await earlier.close(_TAKEN_OVER)
        await self._in_session(self._session.stop_collecting)
        with suppress(WebSocketDisconnect):
            replies = [await self._in_session(self._session.state)]
            while self._page is page:
                for reply in replies:
                    await page.send_json(reply)
                message = await page.receive()
                if message["type"] == "websocket.disconnect":
                    break
                replies = await self._answer(message.get("bytes") or message.get("text") or "")
        if self._page is page:
            self._page = None

    async def _answer(self, message: bytes | str) -> list[Message]:
        try:
            if isinstance(message, str):
                reply = await self._in_session(self._session.command, message)
                return [await self._in_session(self._session.state), *([reply] if reply else [])]
            shown, self._newest_rows = await self._in_session(self._session.frame, message)
        except (GazelineError, OSError) as error:
            request = "command" if isinstance(message, str) else "frame"
            return [{"type": "error", "request": request, "message": str(error)}]
        for has_news in self._readers:
            has_news.set()
        return [shown]

    async def _serve_rows(self, reader: WebSocket) -> None:
        """Each message from the reader earns the newest frame's rows. Pushing would queue stale ones in its buffers."""
        await reader.accept()
        has_news, has_asked = asyncio.Event(), asyncio.Event()

        async def send_rows() -> None:
            with suppress(WebSocketDisconnect):
                while True:
                    if "push" not in reader.query_params:
                        await has_asked.wait()
                    await has_news.wait()
                    has_news.clear()
                    has_asked.clear()
                    await reader.send_json(self._newest_rows)

        self._readers.add(has_news)
        sender = asyncio.create_task(send_rows())
        try:
            while (await reader.receive())["type"] != "websocket.disconnect":
                has_asked.set()
        finally:
            self._readers.discard(has_news)
            sender.cancel()

    async def _download(self, request: Request) -> Response:
        return await self._in_session(_download, self._session, request.path_params["name"])


def _download(session: Session, name: str) -> Response:
    attachment = {"Content-Disposition": f'attachment; filename="{name}"'}
    if name == "calibration.json" and session.calibration:
        return Response(json.dumps(session.calibration.to_dict(), indent=2), 200, attachment, "application/json")
    if (recording := session.recording) and not recording.running:
        if name == "gaze.csv":
            recording.downloaded = True
            return FileResponse(recording.path, 200, attachment, "text/csv")
        if name == "heat-map.png" and recording.heat_map:
            return Response(recording.heat_map.png(), 200, attachment, "image/png")
    return PlainTextResponse("There is no such download yet.", 404)


async def _page_file(request: Request) -> Response:
    files = {path.name: path for path in _PAGE.iterdir()}
    if path := files.get(request.path_params["name"] or "index.html"):
        return FileResponse(path, media_type=_MEDIA_TYPES.get(path.suffix))
    return PlainTextResponse("Not found.", 404)
