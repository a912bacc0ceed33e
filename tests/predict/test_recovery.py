"""Real processes, really killed. One video is a named pipe that stalls halfway, so the kill lands in mid-table."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from predict.footage import COMMAND, contents, limit_file_size, save_clip, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs named pipes and process groups")


@pytest.fixture
def expected(run):
    for number, name in enumerate(["a.mp4", "sub/b.mp4", "sub/c.mp4"]):
        save_clip(Path("in", name), 8, start_px=number)
    save_clip("in/stalled.mkv", 200)
    assert run("in", "-o", "local/", "--workers", 1).status == 0
    return contents("local", "*.csv")


@pytest.fixture
def start():
    processes = []

    def start(*command, **options):
        processes.append(subprocess.Popen(command, start_new_session=True, **options))
        return processes[-1]

    yield start
    for process in processes:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@pytest.fixture
def stall(expected):
    """Swaps the video for a pipe. The call feeds it, waits for half a table, and puts the video back."""
    video = Path("in/stalled.mkv")
    whole = video.rename("whole.mkv")
    os.mkfifo(video)
    pipes = []

    def stall():
        pipes.append(video.open("wb", buffering=0))
        pipes[0].write(whole.read_bytes()[: int(whole.stat().st_size * 0.9)])
        draft = wait_until(lambda: [path for path in Path("out").glob(".stalled*") if path.stat().st_size])[0]
        whole.replace(video)
        return draft.resolve()

    yield stall
    for pipe in pipes:
        pipe.close()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_killed_study_goes_on_where_it_stopped(run, start, expected, stall, stop):
    study = start(*COMMAND, "in", "-o", "out/", "--workers", "2", stderr=subprocess.PIPE)
    stall()
    wait_until(lambda: len(contents("out", "*.csv")) == 3)
    workers = psutil.Process(study.pid).children()
    # Ctrl-C reaches the whole group. A kill of the parent alone must leave no worker behind.
    (os.killpg if stop == signal.SIGINT else os.kill)(study.pid, stop)
    assert b"Traceback" not in study.communicate(timeout=60)[1]
    assert study.returncode != 0
    wait_until(lambda: all(not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE for worker in workers))

    assert contents("out", "*.csv") == {name: table for name, table in expected.items() if name != "stalled.csv"}
    assert not json.loads(Path("out/study.json").read_text())["finished"]
    assert run("in", "-o", "out/").errors[0].startswith("Tables: 1 made, 3 already done.")
    assert contents("out", "*.csv") == expected
    assert not contents("out", "*.partial")


def test_a_full_disk_leaves_no_half_table(run, expected):
    full = subprocess.run(
        [*COMMAND, "in", "-o", "out/", "--workers", "1"], capture_output=True, preexec_fn=limit_file_size
    )
    assert full.returncode == 1
    assert b"stalled.csv: File too large" in full.stderr.splitlines()[0]
    assert not contents("out", "*stalled*")
    assert run("in", "-o", "out/").errors[0].startswith("Tables: 1 made, 3 already done.")
    assert contents("out", "*.csv") == expected


def test_a_cluster_that_loses_a_worker_equals_a_local_run(start, expected, stall, tmp_path):
    pytest.importorskip("distributed", reason="the base package has no Dask")
    dask, quiet = [sys.executable, "-m", "dask"], {"stderr": subprocess.DEVNULL, "cwd": tmp_path / "local"}
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    note = tmp_path / "scheduler.json"
    start(*dask, "scheduler", *loopback, "--port", "0", "--scheduler-file", note, **quiet)
    address = json.loads(wait_until(lambda: note.exists() and note.read_text().endswith("}") and note.read_text()))[
        "address"
    ]
    workers = [start(*dask, "worker", address, *loopback, "--nthreads", "1", "--no-nanny", **quiet) for _ in range(2)]
    study = start(*COMMAND, "in", "-o", "out/", "--scheduler", address, stderr=subprocess.PIPE, text=True)

    draft = str(stall())
    (busy,) = [worker for worker in workers if draft in [file.path for file in psutil.Process(worker.pid).open_files()]]
    busy.kill()
    assert "Tables: 4 made" in study.communicate(timeout=180)[1]
    assert study.returncode == 0
    assert contents("out", "*.csv") == expected
    assert not contents("out", "*.partial")
