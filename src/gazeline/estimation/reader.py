"""From the frames of one recording to raw `Gazes`: what the networks see, before anyone is the participant."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from gazeline.estimation.model import GazeModel, Prediction
from gazeline.estimation.observation import Placed, interpret, observe, picture_of, place
from gazeline.estimation.result import Gazes
from gazeline.estimation.verdict import is_plainly_turned_away
from gazeline.faces.finder import FaceFinder
from gazeline.faces.follower import Motion
from gazeline.faces.landmarker import Face
from gazeline.faces.picture import Picture
from gazeline.faces.signature import SIGNATURE_LENGTH, signature_of
from gazeline.faces.track import TrackedFace
from gazeline.faces.tracker import FaceTracker
from gazeline.geometry.camera import Camera
from gazeline.geometry.head_pose import fit_head_pose
from gazeline.geometry.normalization import FaceView, HeadPose
from gazeline.media.frame import Frame

UNTIMED_FRAME_S = 1 / 30
_NO_SIGNATURE = np.full(SIGNATURE_LENGTH, np.nan)


class _Found(NamedTuple):
    """A frame and its faces."""

    frame: Frame
    picture: Picture
    camera: Camera
    elapsed_s: float
    faces: list[TrackedFace]


class Seen(NamedTuple):
    """Some frames, ready for the gaze network. `asked` marks the faces about which it has something to say."""

    found: list[_Found]
    placed: Placed | None  # None without faces
    views: list[FaceView]
    asked: np.ndarray

    @property
    def frames(self) -> list[Frame]:
        return [one.frame for one in self.found]


class RawChunk(NamedTuple):
    """The raw estimates of some frames, as one set of arrays."""

    arrays: dict[str, np.ndarray]
    counts: list[int]
    cameras: list[Camera]
    elapsed_s: list[float]
    mirrored: bool

    def frames(self) -> Iterator[tuple[Gazes, float]]:
        """Each frame's gazes, and the seconds since the frame before."""
        end = 0
        for count, camera, elapsed_s in zip(self.counts, self.cameras, self.elapsed_s, strict=True):
            start, end = end, end + count
            arrays = {name: array[start:end] for name, array in self.arrays.items()}
            yield Gazes.of(camera, self.mirrored, **arrays), elapsed_s


class FrameReader:
    """What is remembered of the faces from one frame to the next.

    With `hindsight`, newcomers are traced back, so `track` holds the latest frames until a later call or `finish`.
    """

    def __init__(self, finder: FaceFinder, model: GazeModel, mirrored: bool, hindsight: bool = False) -> None:
        self._finder, self._model, self.mirrored = finder, model, mirrored
        self._tracker = FaceTracker(finder, hindsight)
        self._held: deque[_Found] = deque()
        self._poses: dict[Face, HeadPose] = {}
        self._time_s: float | None = None

    def photos(
        self,
        photos: Sequence[tuple[Frame, Camera]],
        signatures: bool,
        careful: Callable[[Gazes], np.ndarray] | None = None,
    ) -> RawChunk:
        """`careful` marks, in a first estimate of each photo, the faces that are worth a slower and steadier one."""
        found = []
        for frame, camera in photos:
            picture = picture_of(frame, self.mirrored)
            faces = [
                TrackedFace(face_id, face, Motion(), signature_of(picture, face) if signatures else None)
                for face_id, face in enumerate(self._finder(picture))
            ]
            found.append(_Found(frame, picture, camera, UNTIMED_FRAME_S, faces))
        seen = self._place(found)
        if not (crops := self._crops(seen)):
            return self.conclude(seen, None)
        prediction = self._model.with_mirror(crops)
        chunk = self.conclude(seen, prediction)
        if not careful:
            return chunk
        if not (marked := np.concatenate([careful(gazes) for gazes, _ in chunk.frames()])[seen.asked]).any():
            return chunk
        steadier = self._model.with_shifts({name: images[marked] for name, images in crops.items()})
        for values, new in zip(prediction, steadier, strict=True):
            values[marked] = new
        return self.conclude(seen, prediction)

    def track(self, frames: Iterable[tuple[Frame, Camera, float | None]]) -> Seen:
        """Each frame comes with its camera and time."""
        # Two passes, since the face networks would push the second's code out of the processor's cache.
        for frame, camera, time_s in frames:
            picture, elapsed_s = picture_of(frame, self.mirrored), self._advance(time_s)
            self._held.append(_Found(frame, picture, camera, elapsed_s, self._tracker(picture, elapsed_s)))
        return self._release(len(self._held) - self._tracker.open_frames)

    def finish(self) -> Seen:
        """The frames that are still held, when no more will come."""
        self._tracker.look_back()
        return self._release(len(self._held))

    def predict(self, seen: Seen) -> Prediction | None:
        """Safe to call from another thread."""
        return self._model(crops) if (crops := self._crops(seen)) else None

    def conclude(self, seen: Seen, prediction: Prediction | None) -> RawChunk:
        found, arrays = seen.found, {}
        counts = [len(one.faces) for one in found]
        if seen.placed:
            answers = self._model.unknown(len(seen.asked))
            for values, predicted in zip(answers, prediction or (), strict=False):
                values[seen.asked] = predicted
            sizes_wh = np.repeat([one.frame.size_wh for one in found], counts, axis=0)
            signatures = [_NO_SIGNATURE if f.signature is None else f.signature for one in found for f in one.faces]
            known = {"features": answers.features, "signature": np.array(signatures)}
            arrays = Gazes.of(None, False, **interpret(seen.placed, answers, sizes_wh, self.mirrored) | known).arrays
        cameras, elapsed_s = [one.camera for one in found], [one.elapsed_s for one in found]
        return RawChunk(arrays, counts, cameras, elapsed_s, self.mirrored)

    def _advance(self, time_s: float | None) -> float:
        """The seconds since the last frame. The clock goes on where times are missing, repeat or run backward."""
        elapsed_s = 0.0 if time_s is None or self._time_s is None else time_s - self._time_s
        self._time_s = time_s
        return elapsed_s if 0 < elapsed_s < np.inf else UNTIMED_FRAME_S

    def _release(self, count: int) -> Seen:
        return self._place([self._held.popleft() for _ in range(count)])

    def _place(self, found: list[_Found]) -> Seen:
        parts, views = [], []
        for camera, run in groupby((one for one in found if one.faces), lambda one: one.camera):
            faces = [face for one in run for face in one.faces]
            part, own_views = place(faces, self._poses_of(faces, camera), camera, self._model.crop.normalization)
            parts.append(part)
            views += own_views
        if not parts:
            return Seen(found, None, views, np.zeros(0, bool))
        placed = Placed(*map(np.concatenate, zip(*parts, strict=True)))
        return Seen(found, placed, views, ~is_plainly_turned_away(placed.fitted_norm))

    def _crops(self, seen: Seen) -> dict[str, np.ndarray]:
        """The network's input, for the faces that it is asked about."""
        if not (seen.placed and seen.asked.any()):
            return {}
        spec, heights_px = self._model.crop, np.diff(seen.placed.corners_px[..., 1])[:, 0].tolist()
        faces, crops = zip(seen.asked.tolist(), seen.views, heights_px, strict=True), []
        for one in seen.found:
            if own := [face for face in islice(faces, len(one.faces)) if face[0]]:
                source = self._colour(one.frame) if spec.needs_colour else one.picture
                crops += [observe(view, height_px, source, spec) for _, view, height_px in own]
        return {name: np.array([crop[name] for crop in crops]) for name in spec.shapes}

    def _poses_of(self, faces: list[TrackedFace], camera: Camera) -> list[HeadPose]:
        """Landmarks last for many frames, and are fitted once."""
        known, distinct = self._poses, dict.fromkeys(one.face for one in faces)
        self._poses = {face: known.get(face) or fit_head_pose(face.landmarks_px, camera) for face in distinct}
        return [self._poses[one.face] for one in faces]

    def _colour(self, frame: Frame) -> np.ndarray:
        return np.ascontiguousarray(frame.rgb[:, ::-1] if self.mirrored else frame.rgb)
