"""`gazeline live`."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from gazeline.errors import UsageError, require_extra


def live(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where recordings and calibrations are kept.")
    ] = Path("gazeline-recordings"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1; 0 takes any free one.")] = 8765,
    size: Annotated[
        str | None,
        typer.Option(metavar="WxH", help="What to ask of the webcam. [default: the camera file's, or 640x480]"),
    ] = None,
    calibration: Annotated[Path | None, typer.Option(metavar="FILE", help="Start with this calibration.")] = None,
    camera: Annotated[Path | None, typer.Option(metavar="FILE", help="An OpenCV or ROS camera file.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="A shipped model or an ONNX file.")] = None,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
    one_person: Annotated[bool, typer.Option("--one-person", help="Leave passers-by out of the rows.")] = False,
    mirrored: Annotated[bool, typer.Option("--mirrored", help="The webcam gives a mirror image.")] = False,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Let this web site read rows and send markers.")
    ] = None,
    lsl: Annotated[bool, typer.Option("--lsl", help="Publish gaze to Lab Streaming Layer, and take markers.")] = False,
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
) -> None:
    """Open a local page that shows, calibrates and records your gaze from the webcam."""
    require_extra("live")
    import signal
    import threading
    import webbrowser

    import cv2

    from gazeline.calibration.stored import Calibration
    from gazeline.cli.calibrate import parse_pair
    from gazeline.estimation.estimator import GazeEstimator
    from gazeline.live.archive import Archive
    from gazeline.live.guard import origin_of
    from gazeline.live.lsl import LslLink
    from gazeline.live.messages import MAX_FRAME_PIXELS, MIN_FRAME_SIDE_PX
    from gazeline.live.recording import SOURCE
    from gazeline.live.server import LiveServer
    from gazeline.live.session import Session
    from gazeline.models.resolve import model_path

    # On images this small, OpenCV's threads only take cores from the browser.
    cv2.setNumThreads(0)
    camera_px = None
    if size:
        width, height = parse_pair(size, "--size", "1280x720")
        if not (min(width, height) >= MIN_FRAME_SIDE_PX and width * height <= MAX_FRAME_PIXELS):
            raise UsageError(f"--size must be between 64x64 and 1920x1080, not {size}")
        camera_px = int(width), int(height)
    origins, archive = [origin_of(url) for url in allow_origin or ()], Archive(output)
    given = (str(calibration), Calibration.load(calibration)) if calibration else None
    weights = model_path(model, given[1].setup.model_sha256 if given else "")
    estimator = GazeEstimator(weights, camera, device=device, mirrored=mirrored)
    session = Session(estimator, archive, given, camera_px, one_person, _say)
    server = LiveServer(session, port, origins)
    with ExitStack() as stack:
        link = stack.enter_context(LslLink(SOURCE, server.mark)) if lsl else None
        # A closed terminal, too, ends the recording properly.
        for name in {"SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"} & set(vars(signal)):
            if signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
                signal.signal(getattr(signal, name), lambda *_: server.stop())
        _say(f"gazeline live is at {server.url}  (Ctrl-C stops it)")
        _say(f"recordings and calibrations go into {archive.folder}")
        for origin in origins:
            _say(f"every page of {origin} may read rows and send markers")
        if link:
            session.publish = link.push
            _say(str(link))
        if session.choice.conflict:
            _say(f"{calibration}: not in use, as {session.choice.conflict}")
        if browser:
            # In a thread, because a text browser would not return until the page has answered.
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.run()


def _say(line: str) -> None:
    # The terminal may be gone, and the recording matters more.
    with suppress(OSError):
        typer.echo(line.encode(errors="backslashreplace").decode())
