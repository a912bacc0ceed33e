import threading

import pytest

from gazeline.estimation.estimator import GazeEstimator
from gazeline.live.server import LiveServer
from gazeline.live.session import Session


@pytest.fixture
def session():
    session = Session(GazeEstimator())
    yield session
    if kept := session.close():
        kept.unlink()


@pytest.fixture
def server(session):
    server = LiveServer(session, port=0)
    thread = threading.Thread(target=server.run)
    thread.start()
    yield server
    server.stop()
    thread.join()
