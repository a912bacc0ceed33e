"""The page's files, its WebSocket, the downloads, and the WebSockets for other programs' rows and markers."""

import asyncio
import json
import os
import socket
import time
from collections.abc import Awaitable, Callable, Collection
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
from gazeline.live.guard import OriginGuard
from gazeline.live.messages import MAX_MESSAGE_BYTES, Message, read_marker
from gazeline.live.recording import CALIBRATION
from gazeline.live.session import Session

Result = TypeVar("Result")

_PAGE = Path(__file__).parent / "page"
# Spelled out, because Windows takes media types from its registry, where .js is often plain text.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_TAKEN_OVER = 4000
_MAX_UNREAD_ANSWERS = 1000


class LiveServer:
    """Listens on loopback from the moment it is made. Port 0 takes any free one."""

    def __init__(self, session: Session, port: int, allowed_origins: Collection[str] = ()) -> None:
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
            WebSocketRoute("/markers", self._serve_markers),
            Route(f"/download/{CALIBRATION}", self._download_calibration),
            Route("/download/{recording}/{name}", self._download),
            Route("/{name:path}", _page_file),
        ]
        config = uvicorn.Config(
            Starlette(routes=routes, middleware=[Middleware(OriginGuard, allowed_origins, self._tell)]),
            log_level="warning",
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,  # compressing a frame costs more than estimating it
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until Ctrl-C or `stop`, and then finish the recording."""
        try:
            with self._listener, self._worker, suppress(KeyboardInterrupt):
                self._server.run([self._listener])
        finally:
            self._session.stop_recording()

    def stop(self) -> None:
        self._server.should_exit = True

    def mark(self, name: str, time_s: float) -> None:
        """Record a marker, from any thread."""
        with suppress(RuntimeError):  # the server has stopped
            self._worker.submit(self._session.mark, name, time_s)

    def _tell(self, notice: str) -> None:
        self._worker.submit(self._session.tell, notice)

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
                    # Escaped to ASCII, since a folder's name need not be Unicode.
                    await page.send_text(json.dumps(reply))
                message = await page.receive()
                if message["type"] == "websocket.disconnect":
                    break
                replies = await self._answer(message.get("bytes") or message.get("text") or "")
        if self._page is page:
            self._page = None

    async def _answer(self, message: bytes | str) -> list[Message]:
        try:
            if isinstance(message, str):
                return await self._in_session(self._session.command, message)
            replies, self._newest_rows = await self._in_session(self._session.frame, message)
        except (GazelineError, OSError) as error:
            request = "command" if isinstance(message, str) else "frame"
            return [{"type": "error", "request": request, "message": str(error)}]
        for has_news in self._readers:
            has_news.set()
        return replies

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

    async def _serve_markers(self, sender: WebSocket) -> None:
        """Each marker is answered, but a sender that never reads the answers is not held up by them."""
        await sender.accept()
        outcomes: asyncio.Queue[Awaitable[bool] | str] = asyncio.Queue(_MAX_UNREAD_ANSWERS)

        async def send_answers() -> None:
            with suppress(WebSocketDisconnect, RuntimeError):
                while outcome := await outcomes.get():
                    if isinstance(outcome, str):
                        await sender.send_json({"recorded": False, "error": outcome})
                    else:
                        # Shielded, or a sender that leaves would take its last marker along.
                        await sender.send_json({"recorded": await asyncio.shield(outcome)})

        answering, told = asyncio.create_task(send_answers()), False
        try:
            while (message := await sender.receive())["type"] != "websocket.disconnect":
                outcome: Awaitable[bool] | str
                try:
                    marker = read_marker(message.get("bytes") or message.get("text") or "", time.time())
                    # Not awaited here, so that the next marker is stamped on arrival even while a frame is estimated.
                    outcome = asyncio.wrap_future(self._worker.submit(self._session.mark, *marker))
                except GazelineError as error:
                    outcome = str(error)
                    if not told:
                        self._tell(f"a marker was refused: {outcome[:200].encode('unicode_escape').decode()}")
                    told = True
                with suppress(asyncio.QueueFull):
                    outcomes.put_nowait(outcome)
        finally:
            answering.cancel()

    async def _download_calibration(self, request: Request) -> Response:
        if fit := await self._in_session(lambda: self._session.choice.fit):
            attachment = {"Content-Disposition": f'attachment; filename="{CALIBRATION}"'}
            return Response(json.dumps(fit.calibration.to_dict(), indent=2), 200, attachment, "application/json")
        return PlainTextResponse("There is no calibration yet.", 404)

    def _download(self, request: Request) -> Response:
        if path := self._session.archive.file(**request.path_params):
            return FileResponse(path, filename=path.name)
        return PlainTextResponse("There is no such file in the folder of recordings.", 404)


async def _page_file(request: Request) -> Response:
    files = {path.name: path for path in _PAGE.iterdir()}
    if path := files.get(request.path_params["name"] or "index.html"):
        return FileResponse(path, media_type=_MEDIA_TYPES.get(path.suffix))
    return PlainTextResponse("Not found.", 404)
