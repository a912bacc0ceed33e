"""The state behind the live page: estimating, calibrating and recording. It knows nothing of the network."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from gazeline.calibration.stored import Calibration
from gazeline.errors import GazelineError
from gazeline.estimation.estimator import GazeEstimator
from gazeline.estimation.participant import participant_only
from gazeline.estimation.result import Gazes
from gazeline.live import messages
from gazeline.live.archive import Archive
from gazeline.live.choice import CalibrationChoice
from gazeline.live.fitting import check_on_targets, fit_to_targets
from gazeline.live.hints import hint_for
from gazeline.live.messages import Message
from gazeline.live.preview import GazeDot, describe_faces
from gazeline.live.recording import SOURCE, Recording
from gazeline.live.watch import ParticipantWatch
from gazeline.tables.rows import table_rows
from gazeline.tables.schema import Row

_MAX_COLLECTED_FRAMES = 6000
_MAX_NOTICES = 5


class Session:
    """One participant at a time, at one screen. Not thread-safe.

    `estimator` has no calibration and reports everyone; `given` is the name and content of one to start with.
    `report` gets lines for the terminal, and `publish` each frame's number, time and gazes.
    """

    def __init__(
        self,
        estimator: GazeEstimator,
        archive: Archive,
        given: tuple[str, Calibration] | None = None,
        camera_px: tuple[int, int] | None = None,
        one_person: bool = False,
        report: Callable[[str], None] = lambda line: None,
    ) -> None:
        self.archive = archive
        self.recording: Recording | None = None
        self.publish: Callable[[int, float, Gazes], None] = lambda frame, time_s, gazes: None
        self.choice = CalibrationChoice(estimator, archive.calibrations() | dict([given] if given else []))
        known = estimator.camera or (given and given[1].setup.camera)
        self._camera_px = camera_px or (known and known.size_wh) or (640, 480)
        self._estimator, self._one_person, self._report = estimator, one_person, report
        self._watch, self._dot = ParticipantWatch(), GazeDot()
        self._collected: deque[tuple[float, Gazes]] | None = None
        self._notices: list[Message] = []
        self._frames, self._has_news, self._participant_absent, self._told_of_markers = 0, False, False, False
        if given:
            self.choice.choose(given[0])

    def state(self) -> Message:
        self._has_news = False
        return self.choice.describe() | {
            "type": "state",
            "camera_px": self._camera_px,
            "mirrored": self._estimator.mirrored,
            "folder": str(self.archive.folder),
            "recording": self._running(),
            "recordings": self.archive.recordings(self.recording),
            "notices": self._notices,
        }

    def frame(self, message: bytes) -> tuple[list[Message], list[Row]]:
        """Estimate one frame. Returns the messages for the page, and the table's rows."""
        time_s, image_rgb = messages.read_frame(message)
        if (size_wh := (image_rgb.shape[1], image_rgb.shape[0])) != self.choice.frame_wh:
            self.choice.frame_wh, self._has_news = size_wh, True
            self.choice.apply()
        gazes, calibration = self._estimator.step(image_rgb, time_s), self._estimator.calibration
        participant = participant_only(gazes)
        self.publish(self._frames, time_s, participant)
        rows = table_rows(SOURCE, self._frames, time_s, participant if self._one_person else gazes)
        self._frames += 1
        self._participant_absent = not len(participant)
        news = None
        if self._collected is not None:
            self._collected.append((time_s, gazes))
        elif news := self._watch.see(time_s, participant):
            self.tell(news)
        if self.recording:
            self._record(self.recording, rows, time_s, participant, news)

        fit = self.choice.fit if calibration and not self.choice.other_screen else None
        shown = {
            "type": "frame",
            "time_s": time_s,
            "size_px": size_wh,
            "faces": describe_faces(gazes),
            "row": rows[0] if len(gazes) == len(participant) else table_rows(SOURCE, 0, time_s, participant)[0],
            "hint": hint_for(image_rgb, gazes, calibration) or self.choice.hint(),
            "dot": fit and self._dot.place(time_s, participant, fit),
            "recording": self._running(),
        }
        return [self.state(), shown] if self._has_news else [shown], rows

    def command(self, message: str) -> list[Message]:
        """Obey the page. Returns the messages for it."""
        command = messages.read_command(message)
        if self.recording and isinstance(command, messages.Collect | messages.Choose):
            raise GazelineError("stop the recording before changing the calibration")
        match command:
            case messages.View():
                self.choice.view = command
                self.choice.apply()
            case messages.Collect():
                self._collect(deque(maxlen=_MAX_COLLECTED_FRAMES))
            case messages.Cancel():
                self.stop_collecting()
            case messages.Calibrate():
                try:
                    self._calibrate(command)
                finally:
                    self.stop_collecting()
                return [self.state(), {"type": "calibrated"}]
            case messages.Choose():
                self.choice.choose(command.name)
                self._watch = ParticipantWatch()
            case messages.Record() if not self.recording:
                self._start_recording()
            case messages.Stop():
                self.stop_recording()
        return [self.state()]

    def mark(self, name: str, time_s: float) -> bool:
        """Whether the marker was recorded."""
        try:
            if self.recording:
                self.recording.mark(name, time_s)
                return True
        except OSError as error:
            self._break_off(error)
        if not self._told_of_markers:
            self._told_of_markers = True
            self.tell("markers are arriving, but are kept only during a recording: press Record")
        return False

    def tell(self, notice: str) -> None:
        """Say something in the terminal, and on the page until the next recording starts."""
        others = [one for one in self._notices if one["text"] != notice]
        self._notices = [*others, {"time_s": time.time(), "text": notice}][-_MAX_NOTICES:]
        self._has_news = True
        self._report(notice)

    def stop_collecting(self) -> None:
        if self._collected is not None:
            self._collect(None)

    def stop_recording(self) -> None:
        recording, self.recording, self._has_news = self.recording, None, True
        if recording:
            try:
                recording.stop()
            except OSError as error:
                self.tell(f"{recording.folder}: {error.strerror}; the rows so far are there")
                return
            problems = recording.record.quality.problems() + recording.record.notes
            self._report("; ".join([f"saved {recording.folder}", *problems]))

    def _collect(self, frames: deque[tuple[float, Gazes]] | None) -> None:
        self._collected, self.choice.raw, self._watch = frames, frames is not None, ParticipantWatch()
        self.choice.apply()

    def _calibrate(self, request: messages.Calibrate) -> None:
        if self._collected is None:
            raise GazelineError("no calibration is under way")
        if request.targets:
            fit = fit_to_targets(request, self._collected, self._estimator)
        elif self.choice.fit and self.choice.can_check:
            fit = check_on_targets(self.choice.fit.calibration, request, self._collected, self._estimator.mirrored)
        else:
            raise GazelineError("there is no calibration that could be checked here")
        fit.calibration = replace(fit.calibration, webcam=self.choice.view.webcam)
        try:
            path = self.archive.keep(fit.calibration)
            self._report(f"saved {path}")
            name = path.stem
        except OSError as error:
            fit.warnings.append(f"it could not be saved in {self.archive.folder} ({error.strerror}): download it")
            name = f"not saved {len(self.choice.fits) + 1}"
        self.choice.fits[name], self.choice.name = fit, name

    def _start_recording(self) -> None:
        self.stop_collecting()
        try:
            self.recording = self.archive.start_recording()
        except OSError as error:
            raise GazelineError(f"{self.archive.folder}: {error.strerror}; start with -o and another folder") from error
        if self._participant_absent:
            # Whoever sits there now need not wait for the last participant's seat to come free.
            self._estimator.reset()
            self._watch = ParticipantWatch()
        self._notices = []
        self._told_of_markers = False
        self._report(f"recording into {self.recording.folder}")

    def _record(self, recording: Recording, rows: list[Row], time_s: float, face: Gazes, news: str | None) -> None:
        try:
            recording.add(rows, time_s, face, self._estimator.calibration)
            for problem in filter(None, (news, self.choice.problem())):
                recording.note(problem)
        except OSError as error:
            self._break_off(error)

    def _break_off(self, error: OSError) -> None:
        """Rows go on to other programs."""
        if self.recording:
            self.recording.record.notes.append(f"it was broken off: {error.strerror}")
        self.stop_recording()
        self.tell(f"the recording has stopped: {error.strerror}")

    def _running(self) -> Message | None:
        if not self.recording:
            return None
        quality, name, markers = self.recording.record.quality, self.recording.folder.name, self.recording.markers
        return {"name": name, "frames": quality.frames, "duration_s": quality.duration_s, "markers": markers}
