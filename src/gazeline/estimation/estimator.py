"""The estimator: pictures in, `Gazes` out."""

import logging
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gazeline.calibration.stored import Calibration
from gazeline.errors import GazelineError
from gazeline.estimation.model import GazeModel, Prediction, model_path
from gazeline.estimation.observation import Observation, interpret, observe, picture_of, place
from gazeline.estimation.participant import Participant
from gazeline.estimation.pipeline import overlapped
from gazeline.estimation.result import Gazes
from gazeline.estimation.smoothing import GazeSmoother
from gazeline.faces.finder import FaceFinder
from gazeline.faces.follower import Motion
from gazeline.faces.landmarker import Face
from gazeline.faces.picture import Picture
from gazeline.faces.tracker import FaceTracker, TrackedFace
from gazeline.geometry.camera import Camera
from gazeline.geometry.head_pose import fit_head_pose
from gazeline.geometry.normalization import HeadPose
from gazeline.media.frame import Frame

_LOG = logging.getLogger("gazeline")
_UNTIMED_FRAME_S = 1 / 30


class _Seen(NamedTuple):
    """A frame, ready for the gaze network."""

    frame: Frame
    camera: Camera
    clock_s: float
    observations: list[Observation]
    participant: int | None


class _Recording:
    """What is remembered from one frame to the next."""

    def __init__(self, finder: FaceFinder) -> None:
        self.tracker, self.participant, self.smoother = FaceTracker(finder), Participant(), GazeSmoother()
        self.poses: dict[Face, HeadPose] = {}
        self.clock_s = 0.0
        self._time_s: float | None = None

    def advance(self, time_s: float | None) -> float:
        """The seconds since the last frame. The clock goes on where times are missing, repeat or run backward."""
        elapsed_s = 0.0 if time_s is None or self._time_s is None else time_s - self._time_s
        elapsed_s = elapsed_s if 0 < elapsed_s < np.inf else _UNTIMED_FRAME_S
        self._time_s = time_s
        self.clock_s += elapsed_s
        return elapsed_s


class GazeEstimator:
    """Estimates where each face looks. Give each thread its own; they can share one `GazeModel`.

    model: a shipped model's name, an ONNX file or a loaded model.
    camera: a camera or its file; without one, the lens is guessed from the image's size.
    calibration: a calibration or its file. It applies to the calibrated person only.
    device: cpu, cuda or cuda:N, for the gaze network.
    one_person: report only the participant, whoever else appears.
    mirrored: the input is a mirror image, as some webcam programs record.
    smooth: steady the gaze during fixations, in video.

    `calibration`, `one_person` and `smooth` can be changed between frames.
    """

    def __init__(
        self,
        model: str | Path | GazeModel | None = None,
        camera: str | Path | Camera | None = None,
        calibration: str | Path | Calibration | None = None,
        device: str = "cpu",
        one_person: bool = False,
        mirrored: bool = False,
        smooth: bool = False,
    ) -> None:
        self.calibration = Calibration.load(calibration) if isinstance(calibration, str | Path) else calibration
        sha256 = self.calibration.setup.model_sha256 if self.calibration else ""
        self.model = model if isinstance(model, GazeModel) else GazeModel(model_path(model, sha256), device)
        if self.model.settings.gaze_frame == "head":
            raise GazelineError(
                f"{self.model.path}: it predicts gaze relative to the head, which only evaluate can use"
            )
        self.camera = Camera.load(camera) if isinstance(camera, str | Path) else camera
        self.one_person, self.mirrored, self.smooth = one_person, mirrored, smooth
        self._finder = FaceFinder()
        self._recording = _Recording(self._finder)
        self._cameras: dict[tuple[int, int], Camera] = {}
        self._checked: tuple[Calibration, Camera] | None = None
        self._warned: set[str] = set()

    def photo(self, image: Frame | np.ndarray) -> Gazes:
        """The faces of one photo or RGB array, largest first. Nothing is remembered, and it takes extra care."""
        frame = image if isinstance(image, Frame) else Frame.from_array(image)
        picture = picture_of(frame, self.mirrored)
        tracked_faces = [TrackedFace(face_id, face, Motion()) for face_id, face in enumerate(self._finder(picture))]
        recording = _Recording(self._finder)
        seen = [self._observe(frame, picture, tracked_faces, 0.0, recording)]
        crops = _stack(seen)
        return self._conclude(seen, self.model.with_mirror(crops) if crops else None, recording)[0]

    __call__ = photo

    def step(self, image: Frame | np.ndarray, time_s: float | None = None) -> Gazes:
        """The faces of the next frame of a live source, at once. Without times, frames count as 30 a second."""
        # A copy, since the tracker looks back at the last frame and callers may reuse their buffer.
        frame = image if isinstance(image, Frame) else Frame.from_array(np.array(image))
        seen = self._track([(frame, frame.time_s if time_s is None else time_s)], self._recording)
        return self._conclude(seen, self._predict(seen), self._recording)[0]

    def reset(self) -> None:
        """Make `step` forget its faces, before another source."""
        self._recording = _Recording(self._finder)

    def stream(self, frames: Iterable[Frame], frugal: bool = False) -> Generator[tuple[Frame, Gazes], None, None]:
        """What `step` would give for each frame of one recording, faster: `frames` is read ahead, on another thread.

        `frugal` reads less far ahead, which saves memory and costs no time if other work keeps the cores busy.
        """
        recording = _Recording(self._finder)

        def track(chunk: list[Frame]) -> list[_Seen]:
            return self._track([(frame, frame.time_s) for frame in chunk], recording)

        with closing(overlapped(frames, track, self._predict, frugal or self.model.is_large)) as chunks:
            for seen, prediction in chunks:
                yield from zip((one.frame for one in seen), self._conclude(seen, prediction, recording), strict=True)

    def _track(self, timed_frames: list[tuple[Frame, float | None]], recording: _Recording) -> list[_Seen]:
        # Two passes, since the face networks would push the second's code out of the processor's cache.
        tracked = []
        for frame, time_s in timed_frames:
            picture = picture_of(frame, self.mirrored)
            tracked_faces = recording.tracker(picture, recording.advance(time_s))
            tracked.append((frame, picture, tracked_faces, recording.clock_s))
        return [self._observe(*one, recording) for one in tracked]

    def _observe(
        self, frame: Frame, picture: Picture, tracked_faces: list[TrackedFace], clock_s: float, recording: _Recording
    ) -> _Seen:
        camera, spec = self._camera_for(frame), self.model.crop
        known = recording.poses
        recording.poses = {
            face: known.get(face) or fit_head_pose(face.landmarks_px, camera) for _, face, _ in tracked_faces
        }
        placed = [place(tracked, recording.poses[tracked.face], camera) for tracked in tracked_faces]
        chosen = None
        if self.one_person or self.calibration:
            face_ids = [face.face_id for face in placed]
            origins_cam_mm = np.array([face.pose.origin_cam_mm for face in placed])
            chosen = recording.participant.choose(face_ids, origins_cam_mm, clock_s, self.calibration)
        if self.one_person:
            placed, chosen = ([], None) if chosen is None else ([placed[chosen]], 0)
        pixels = picture.luma
        if spec.needs_colour and placed:
            pixels = np.ascontiguousarray(frame.rgb[:, ::-1] if self.mirrored else frame.rgb)
        observations = [observe(face, pixels, picture, camera, spec) for face in placed]
        return _Seen(frame, camera, clock_s, observations, chosen)

    def _predict(self, seen: list[_Seen]) -> Prediction | None:
        crops = _stack(seen)
        return self.model(crops) if crops else None

    def _conclude(self, seen: list[_Seen], prediction: Prediction | None, recording: _Recording) -> list[Gazes]:
        if prediction is None:
            return [Gazes.of(one.camera, self.mirrored) for one in seen]
        counts = [len(one.observations) for one in seen]
        starts = np.cumsum([0, *counts]).tolist()
        observations = [observation for one in seen for observation in one.observations]
        sizes_wh = np.repeat([one.frame.size_wh for one in seen], counts, axis=0)
        arrays = interpret(observations, prediction, sizes_wh, self.mirrored)
        direction = arrays["direction_cam"]
        if self.smooth:
            clocks_s = np.repeat([one.clock_s for one in seen], counts).tolist()
            for row, face_id in enumerate(arrays["face_id"].tolist()):
                direction[row] = recording.smoother(face_id, clocks_s[row], direction[row])
        rows = [starts[at] + one.participant for at, one in enumerate(seen) if one.participant is not None]
        if rows and (calibration := self.calibration):
            origin = arrays["origin_cam_mm"][rows]
            direction[rows] = calibration.correct(origin, direction[rows], arrays["cam_from_head"][rows])
            arrays["screen_px"][rows] = calibration.screen_px(origin, direction[rows])
            arrays["on_screen"][rows] = calibration.screen.contains(arrays["screen_px"][rows])
        return [
            Gazes(
                **{name: array[start:end] for name, array in arrays.items()}, camera=one.camera, mirrored=self.mirrored
            )
            for one, start, end in zip(seen, starts, starts[1:], strict=False)
        ]

    def _camera_for(self, frame: Frame) -> Camera:
        size_wh = frame.size_wh
        if size_wh not in self._cameras:
            try:
                self._cameras = {size_wh: self.camera.for_size(*size_wh) if self.camera else Camera.guess(*size_wh)}
            except GazelineError as error:
                raise GazelineError(f"{frame.source or 'the array'}: {error}") from error
        camera = self._cameras[size_wh]
        if self.calibration and not (
            self._checked and self._checked[0] is self.calibration and self._checked[1] is camera
        ):
            self._checked = (self.calibration, camera)
            for line in self.calibration.mismatches(self.model.name, camera, self.mirrored, self.model.sha256):
                if line not in self._warned:
                    self._warned.add(line)
                    _LOG.warning(line)
        return camera


def _stack(seen: list[_Seen]) -> dict[str, np.ndarray]:
    crops = [observation.crops for one in seen for observation in one.observations]
    return {name: np.array([crop[name] for crop in crops]) for name in crops[0]} if crops else {}
