"""`gazeline live`."""

from pathlib import Path
from typing import Annotated

import typer

from gazeline.errors import UsageError, require_extra


def live(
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
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
) -> None:
    """Open a local page that shows, calibrates and records your gaze from the webcam."""
    require_extra("live")
    import signal
    import threading
    import webbrowser

    import cv2

    from gazeline.cli.calibrate import parse_pair
    from gazeline.estimation.estimator import GazeEstimator
    from gazeline.live.messages import MAX_FRAME_PIXELS, MIN_FRAME_SIDE_PX
    from gazeline.live.server import LiveServer
    from gazeline.live.session import Session

    # On images this small, OpenCV's threads only take cores from the browser.
    cv2.setNumThreads(0)
    camera_px = None
    if size:
        width, height = parse_pair(size, "--size", "1280x720")
        if not (min(width, height) >= MIN_FRAME_SIDE_PX and width * height <= MAX_FRAME_PIXELS):
            raise UsageError(f"--size must be between 64x64 and 1920x1080, not {size}")
        camera_px = int(width), int(height)
    estimator = GazeEstimator(model, camera, calibration, device, one_person=one_person, mirrored=mirrored)
    session = Session(estimator, camera_px)
    server = LiveServer(session, port)
    typer.echo(f"gazeline live is at {server.url}  (Ctrl-C stops it)")
    if browser:
        # In a thread, because a text browser would not return until the page has answered.
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        server.run()
    finally:
        if kept := session.close():
            typer.echo(f"The recording was not downloaded. It is kept at {kept}")
