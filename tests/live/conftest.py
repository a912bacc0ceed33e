import threading

import pytest

from gazeline.estimation.estimator import GazeEstimator
from gazeline.estimation.model import GazeModel
from gazeline.live.archive import Archive
from gazeline.live.server import LiveServer
from gazeline.live.session import Session
from gazeline.models.resolve import model_path


@pytest.fixture(scope="session")
def model():
    return GazeModel(model_path("ares-gaze-small.0.2.0"))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "recordings"


@pytest.fixture
def said():
    """The lines for the terminal."""
    return []


@pytest.fixture
def serve(model, folder, said):
    """Starts a server, after stopping the one before."""
    running = []

    def stop():
        for server, thread in running:
            server.stop()
            thread.join()

    def start(calibration=None, origins=(), mirrored=False, **options):
        stop()
        given = calibration and ("given.json", calibration)
        session = Session(
            GazeEstimator(model, mirrored=mirrored), Archive(folder), given, report=said.append, **options
        )
        server = LiveServer(session, 0, origins)
        running.append((server, threading.Thread(target=server.run)))
        running[-1][1].start()
        return server

    start.stop = stop
    yield start
    stop()


@pytest.fixture
def server(serve):
    return serve()
