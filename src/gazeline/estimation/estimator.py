"""The estimator: pictures in, `Gazes` out."""

import copy
import logging
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from gazeline.calibration.stored import Calibration, Setup
from gazeline.errors import GazelineError
from gazeline.estimation.hindsight import Backlog, with_pixels
from gazeline.estimation.model import GazeModel, Prediction
from gazeline.estimation.pipeline import overlapped
from gazeline.estimation.reader import UNTIMED_FRAME_S, FrameReader, RawChunk, Seen
from gazeline.estimation.result import Gazes
from gazeline.estimation.stages import Stages
from gazeline.faces.finder import FaceFinder
from gazeline.geometry.camera import Camera
from gazeline.media.frame import Frame
from gazeline.models.resolve import model_path

_LOG = logging.getLogger("gazeline")
Results = Generator[tuple[Frame, Gazes], None, None]


class Steps(NamedTuple):
    """Frames that have been tracked. `predict` is safe on another thread, and `finish` takes its answer."""

    predict: Callable[[], Prediction | None]
    finish: Callable[[Prediction | None], Iterator[Gazes]]


class GazeEstimator:
    """Estimates where each face looks. Give each thread its own; they can share one `GazeModel`.

    model: a shipped model's name, an ONNX file or a loaded model.
    camera: a camera or its file; without one, the lens is guessed from the image's size.
    calibration: a calibration or its file, for the calibrated person only. It brings its model, camera and mirroring.
    device: cpu, cuda or cuda:N, for the gaze network.
    one_person: report only the participant, whoever else appears.
    mirrored: the input is a mirror image, as some webcam programs record.
    smooth: steady the gaze during fixations, in video.

    `calibration`, `one_person` and `smooth` can be changed between frames.

    >>> len(GazeEstimator().photo(np.zeros((90, 120, 3), np.uint8)))
    0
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
        loaded = Calibration.load(calibration) if isinstance(calibration, str | Path) else calibration
        sha256 = loaded.setup.model_sha256 if loaded else ""
        self.model = model if isinstance(model, GazeModel) else GazeModel(model_path(model, sha256), device)
        if self.model.settings.gaze_frame == "head":
            raise GazelineError(
                f"{self.model.path}: it predicts gaze relative to the head, which only evaluate can use"
            )
        self.camera = Camera.load(camera) if isinstance(camera, str | Path) else camera
        self.one_person, self.mirrored, self.smooth = one_person, mirrored, smooth
        self._cameras: dict[tuple[int, int], Camera] = {}
        try:
            self.calibration = loaded
        except GazelineError as error:
            raise GazelineError(f"{calibration}: {error}" if calibration is not loaded else error) from error
        # Where the landmarks alone give the head, they must be exact.
        self._finder = FaceFinder(quick=self.model.reads_head)
        self._warned: set[str] = set()
        self.reset()

    @property
    def calibration(self) -> Calibration | None:
        """Setting one adopts its camera and mirroring where none were given, and raises if it conflicts with them."""
        return self._calibration

    @calibration.setter
    def calibration(self, calibration: Calibration | None) -> None:
        if calibration:
            made, mirrored = calibration.setup, self.mirrored or calibration.setup.mirrored
            if conflict := made.conflict(
                Setup(self.model.name, self.camera or made.camera, mirrored, self.model.sha256)
            ):
                raise GazelineError(conflict)
            if calibration.adaptation and len(calibration.adaptation.anchors[0]) != self.model.feature_count:
                raise GazelineError("a damaged calibration: its adaptation does not fit its model")
            self.camera, self.mirrored = self.camera or (None if made.camera.is_guessed else made.camera), mirrored
        self._calibration, self._cameras = calibration, {}

    def setup(self, camera: Camera) -> Setup:
        """How this estimator reads frames that have this camera."""
        return Setup(self.model.name, camera, self.mirrored, self.model.sha256)

    def photo(self, image: Frame | np.ndarray) -> Gazes:
        """The faces of one photo or RGB array, largest first. Nothing is remembered, and it takes extra care."""
        return self.photos([image])[0]

    __call__ = photo

    def photos(
        self, images: Iterable[Frame | np.ndarray], signatures: bool = True, careful: bool = False
    ) -> list[Gazes]:
        """What `photo` gives for each, faster. All are held at once. Only calibration needs the `signatures`.

        With `careful`, every face gets the slower and steadier estimate that a calibrated face always gets.
        """

        def marked(gazes: Gazes) -> np.ndarray:
            return careful | np.isin(gazes.face_id, list(self._alone(gazes).seating.calibrations))

        frames = [image if isinstance(image, Frame) else Frame.from_array(image) for image in images]
        photos = [(frame, self._camera_for(frame)) for frame in frames]
        raw = self._new_reader().photos(photos, signatures, marked if careful or self.calibration else None)
        return [self._judged_alone(frame, gazes) for frame, (gazes, _) in zip(frames, raw.frames(), strict=True)]

    def _alone(self, gazes: Gazes) -> Stages:
        stages = Stages(self.calibration)
        stages.seating.roster.add(gazes, UNTIMED_FRAME_S)
        stages.seating.decide()
        return stages

    def _judged_alone(self, frame: Frame, gazes: Gazes) -> Gazes:
        stages = self._alone(gazes)
        # Once, or a folder of someone else's photos would repeat it for each.
        if (doubt := stages.seating.doubt()) and doubt not in self._warned:
            self._warned.add(doubt)
            _LOG.warning(f"{frame.source or 'the array'}: {doubt}")
        return stages(gazes, self.one_person, smooth=False)

    def step(self, image: Frame | np.ndarray, time_s: float | None = None) -> Gazes:
        """The faces of the next frame of a live source, at once. Without times, frames count as 30 a second."""
        # A copy, since the tracker looks back at the last frame and callers may reuse their buffer.
        frame = image if isinstance(image, Frame) else Frame.from_array(copy.copy(image))
        steps = self.begin_steps([(frame, frame.time_s if time_s is None else time_s)])
        return next(steps.finish(steps.predict()))

    def begin_steps(self, timed: Iterable[tuple[Frame, float | None]]) -> Steps:
        """The tracking that `step` would do for these frames and times. The rest can wait, but keeps its order."""
        if self._reader.mirrored != self.mirrored:
            self.reset()
        reader, stages = self._reader, self._stages
        seen = reader.track([(frame, self._camera_for(frame), time_s) for frame, time_s in timed])
        return Steps(
            lambda: reader.predict(seen), lambda answer: self._as_they_come(reader.conclude(seen, answer), stages)
        )

    def reset(self) -> None:
        """Make `step` forget its faces, before another source."""
        self._reader, self._stages = self._new_reader(), Stages(self.calibration)

    def twin(self) -> Self:
        """Another estimator with the same options and networks, for another source on the same thread."""
        twin = copy.copy(self)
        twin.reset()
        return twin

    def stream(self, frames: Iterable[Frame], frugal: bool = False) -> Results:
        """Each frame of one recording with its gazes. `frames` is read ahead, on another thread.

        This is faster than `step`, and a newcomer is traced back to the frame in which they appeared. So results
        lag a live source by over a second, and each frame needs pixels of its own.
        `frugal` reads less far ahead, which saves memory and costs no time if other work keeps the cores busy.
        """
        stages = Stages(self.calibration)
        with closing(self._chunks(frames, frugal)) as chunks:
            for chunk_frames, chunk in chunks:
                yield from zip(chunk_frames, self._as_they_come(chunk, stages), strict=True)

    def review(
        self,
        read: Callable[[], Generator[Frame, None, None]],
        frugal: bool = False,
        pixels: bool = True,
        advance: Callable[[int], None] = lambda frames: None,
    ) -> Results:
        """As `stream`, but the participant is chosen with hindsight, so nothing comes until the whole has been read.

        `read` gives the recording's frames. It is called again for their `pixels`; without those, the frames are black.
        `advance` hears of frames as they are estimated. An error in reading is raised after the frames before it.
        """
        stages, failure, source = Stages(self.calibration), None, ""
        with tempfile.TemporaryFile() as file:
            backlog = Backlog(file)
            try:
                with closing(self._chunks(read(), frugal)) as chunks:
                    for frames, chunk in chunks:
                        backlog.add(frames, chunk)
                        for gazes, elapsed_s in chunk.frames():
                            stages.seating.roster.add(gazes, elapsed_s)
                        source = frames[0].source
                        advance(len(frames))
            except GazelineError as error:
                failure = error
            stages.seating.decide()
            if doubt := stages.seating.doubt():
                _LOG.warning(f"{source}: {doubt}")
            results = (
                (frame, stages(gazes, self.one_person, self.smooth, elapsed_s))
                for frame, gazes, elapsed_s in backlog.replay()
            )
            yield from with_pixels(results, read()) if pixels else results
        if failure:
            raise failure

    def _new_reader(self, hindsight: bool = False) -> FrameReader:
        return FrameReader(self._finder, self.model, self.mirrored, hindsight)

    def _chunks(self, frames: Iterable[Frame], frugal: bool) -> Generator[tuple[list[Frame], RawChunk], None, None]:
        reader = self._new_reader(hindsight=True)

        def track(chunk: list[Frame]) -> Seen:
            # One by one, so that a frame that does not fit the camera costs none before it.
            return reader.track((frame, self._camera_for(frame), frame.time_s) for frame in chunk)

        with closing(overlapped(frames, track, reader.predict, frugal or self.model.is_large, reader.finish)) as chunks:
            for seen, prediction in chunks:
                if seen.found:
                    yield seen.frames, reader.conclude(seen, prediction)

    def _as_they_come(self, chunk: RawChunk, stages: Stages) -> Iterator[Gazes]:
        for gazes, elapsed_s in chunk.frames():
            stages.use(self.calibration)
            stages.seating.follow(gazes, elapsed_s)
            yield stages(gazes, self.one_person, self.smooth, elapsed_s)

    def _camera_for(self, frame: Frame) -> Camera:
        size_wh = frame.size_wh
        if size_wh not in self._cameras:
            try:
                camera = self.camera.for_size(*size_wh) if self.camera else Camera.guess(*size_wh)
                if self.calibration and (conflict := self.calibration.setup.conflict(self.setup(camera))):
                    raise GazelineError(conflict)
            except GazelineError as error:
                raise GazelineError(f"{frame.source or 'the array'}: {error}") from error
            self._cameras = {size_wh: camera}
        return self._cameras[size_wh]
