"""Lab Streaming Layer: the participant's gaze goes out, and other programs' markers come in."""

import math
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from gazeline.errors import GazelineError, require_extra
from gazeline.estimation.result import Gazes
from gazeline.tables.markers import MAX_MARKER_CHARACTERS
from gazeline.tables.rows import table_rows

LOOPBACK_CONFIG = Path(__file__).with_name("lsl_loopback.cfg")
_OWN_CONFIGS = ("lsl_api.cfg", "~/lsl_api/lsl_api.cfg", "/etc/lsl_api/lsl_api.cfg")  # where liblsl looks

# A column of the table, and the channel's eye, type and unit as XDF names them. Types of our own have a prefix.
CHANNELS = (
    ("screen_x_px", "both", "ScreenX", "pixels"),
    ("screen_y_px", "both", "ScreenY", "pixels"),
    *((f"gaze_{axis}", "both", f"Direction{axis.upper()}", "normalized") for axis in "xyz"),
    *((f"origin_{axis}_mm", "both", f"Position{axis.upper()}", "mm") for axis in "xyz"),
    ("pitch_deg", "both", "gazeline.Pitch", "degrees"),
    ("yaw_deg", "both", "gazeline.Yaw", "degrees"),
    ("lens_angle_deg", "both", "gazeline.LensAngle", "degrees"),
    ("error_deg", "both", "gazeline.Error", "degrees"),
    ("left_eye_open", "left", "gazeline.Openness", "normalized"),
    ("right_eye_open", "right", "gazeline.Openness", "normalized"),
    ("face_id", "both", "gazeline.FaceId", "count"),
    ("frame", "both", "gazeline.Frame", "count"),
)
_POLL_S = 0.1
_CONNECT_S = 2.0
_DELIVERY_S = 0.2


class LslLink:
    """One stream of type Gaze, and an inlet on every stream of type Markers. `source` names the camera.

    `on_marker` gets each marker's name and Unix time, on another thread. Unless the user has a configuration file for
    liblsl, streams are announced and sought on this computer only.
    """

    def __init__(self, source: str, on_marker: Callable[[str, float], None]) -> None:
        lsl = self._lsl = load_pylsl()
        # The id is stable, so that a recorder reconnects after a restart.
        source_id = f"gazeline {source} on {socket.gethostname()}"
        info = lsl.StreamInfo("gazeline", "Gaze", len(CHANNELS), lsl.IRREGULAR_RATE, lsl.cf_double64, source_id)
        channels = info.desc().append_child("channels")
        for description in CHANNELS:
            channel = channels.append_child("channel")
            for key, value in zip(("label", "eye", "type", "unit"), description, strict=True):
                channel.append_child_value(key, value)
        self._outlet = lsl.StreamOutlet(info)
        self._hostname, self._on_marker = self._outlet.get_info().hostname(), on_marker
        self._closing = threading.Event()
        self._seeker = threading.Thread(target=self._seek_markers, name="gazeline-lsl", daemon=True)
        self._seeker.start()

    def __str__(self) -> str:
        local = os.environ.get("LSLAPICFG") == str(LOOPBACK_CONFIG)
        reach = "on this computer only" if local else "as your lsl_api.cfg says"
        return f"the LSL stream 'gazeline', of type Gaze, is announced {reach}"

    def push(self, frame: int, time_s: float, gazes: Gazes) -> None:
        """One sample, NaN where nothing is known of the participant. `time_s` is the Unix time of capture."""
        row = table_rows("", frame, time_s, gazes[gazes.is_participant])[0]
        sample = [math.nan if row[name] is None else row[name] for name, *_ in CHANNELS]
        self._outlet.push_sample(sample, time_s - self._unix_lead_s())

    def wait_for_reader(self, timeout_s: float) -> None:
        self._outlet.wait_for_consumers(timeout_s)

    def close(self) -> None:
        if self._outlet.have_consumers():
            # liblsl drops what its readers have not yet taken.
            time.sleep(_DELIVERY_S)
        self._closing.set()
        self._seeker.join()
        del self._outlet

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _unix_lead_s(self) -> float:
        """How far Unix time is ahead of LSL's clock. Of a few readings, the least disturbed one counts."""
        readings = [(self._lsl.local_clock(), time.time(), self._lsl.local_clock()) for _ in range(3)]
        before_s, unix_s, after_s = min(readings, key=lambda reading: reading[2] - reading[0])
        return unix_s - (before_s + after_s) / 2

    def _seek_markers(self) -> None:
        resolver = self._lsl.ContinuousResolver("type", "Markers")
        # By each stream's unique id. One that is started anew has another.
        readers: dict[str, threading.Thread] = {}
        while not self._closing.wait(_POLL_S):
            readers = {uid: reader for uid, reader in readers.items() if reader.is_alive()}
            for info in resolver.results():
                # Numbers at a steady rate are a trigger line's level, not events.
                is_level = info.nominal_srate() and info.channel_format() != self._lsl.cf_string
                if info.uid() not in readers and not is_level:
                    readers[info.uid()] = threading.Thread(target=self._read_markers, args=[info], daemon=True)
                    readers[info.uid()].start()
        for reader in readers.values():
            reader.join()

    def _read_markers(self, info: Any) -> None:
        """Waits on the inlet, since liblsl drops an untaken marker when its sender exits."""
        # pylsl raises these for a stream that has gone or does not answer.
        with suppress(RuntimeError, TimeoutError):
            inlet = self._lsl.StreamInlet(info, recover=False)
            inlet.open_stream(_CONNECT_S)
            while not self._closing.is_set():
                offset_s = 0.0 if info.hostname() == self._hostname else inlet.time_correction(_CONNECT_S)
                with suppress(UnicodeDecodeError):
                    values, sent_s = inlet.pull_sample(_POLL_S)
                    if name := _marker_name(values or ()):
                        self._on_marker(name, sent_s + offset_s + self._unix_lead_s())
        # The resolver lists a stream for some seconds after its end.
        self._closing.wait(_CONNECT_S)


def _marker_name(values: Any) -> str:
    texts = (f"{value:.15g}" if isinstance(value, float) else str(value) for value in values)
    return " ".join(texts).strip()[:MAX_MARKER_CHARACTERS]


def load_pylsl() -> ModuleType:
    """liblsl reads its configuration once, so this comes before any other use of it."""
    require_extra("lsl")
    if named := os.environ.get("LSLAPICFG"):
        # liblsl would go on with its defaults, which announce the stream to the whole site.
        if not Path(named).is_file():
            raise GazelineError(f"{named}: no such file, but LSLAPICFG names it")
    elif not any(Path(path).expanduser().is_file() for path in _OWN_CONFIGS):
        os.environ["LSLAPICFG"] = str(LOOPBACK_CONFIG)
    try:
        import pylsl
    except RuntimeError as error:
        raise GazelineError("pylsl cannot load liblsl: install that library, and name it in PYLSL_LIB") from error
    return pylsl
