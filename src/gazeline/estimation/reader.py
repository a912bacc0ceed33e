"""From the frames of one recording to raw `Gazes`: what the networks see, before anyone is the participant."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gazeline.estimation.model import GazeModel, Prediction
from gazeline.estimation.observation import Observation, interpret, observe, picture_of, place
from gazeline.estimation.result import Gazes
from gazeline.faces.finder import FaceFinder
from gazeline.faces.follower import Motion
from gazeline.faces.landmarker import Face
from gazeline.faces.picture import Picture
from gazeline.faces.signature import SIGNATURE_LENGTH, signature_of
from gazeline.faces.tracker import FaceTracker, TrackedFace
from gazeline.geometry.camera import Camera
from gazeline.geometry.head_pose import fit_head_pose
from gazeline.geometry.normalization import HeadPose
from gazeline.media.frame import Frame

UNTIMED_FRAME_S = 1 / 30
_NO_SIGNATURE = np.full(SIGNATURE_LENGTH, np.nan)


class Seen(NamedTuple):
    """A frame, ready for the gaze network."""

    frame: Frame
    camera: Camera
    elapsed_s: float
    faces: list[TrackedFace]
    observations: list[Observation]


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
    """What is remembered of the faces from one frame to the next."""

    def __init__(self, finder: FaceFinder, model: GazeModel, mirrored: bool) -> None:
        self._finder, self._model, self.mirrored = finder, model, mirrored
        self._tracker = FaceTracker(finder)
        self._poses: dict[Face, HeadPose] = {}
        self._time_s: float | None = None

    def photos(
        self,
        photos: Sequence[tuple[Frame, Camera]],
        signatures: bool,
        careful: Callable[[Gazes], np.ndarray] | None = None,
    ) -> RawChunk:
        """`careful` marks, in a first estimate of each photo, the faces that are worth a slower and steadier one."""
        pictures = [picture_of(frame, self.mirrored) for frame, _ in photos]
        found = [self._finder(picture) for picture in pictures]
        seen = []
        for (frame, camera), picture, faces in zip(photos, pictures, found, strict=True):
            numbered = [
                TrackedFace(face_id, face, Motion(), signature_of(picture, face) if signatures else None)
                for face_id, face in enumerate(faces)
            ]
            seen.append(self._observe(frame, picture, camera, UNTIMED_FRAME_S, numbered))
        if not (crops := _stack(seen)):
            return self.conclude(seen, None)
        prediction = self._model.with_mirror(crops)
        chunk = self.conclude(seen, prediction)
        if not (careful and (marked := np.concatenate([careful(gazes) for gazes, _ in chunk.frames()])).any()):
            return chunk
        steadier = self._model.with_shifts({name: images[marked] for name, images in crops.items()})
        for values, new in zip(prediction, steadier, strict=True):
            values[marked] = new
        return self.conclude(seen, prediction)

    def track(self, frames: Sequence[tuple[Frame, Camera, float | None]]) -> list[Seen]:
        """Each frame comes with its camera and time."""
        # Two passes, since the face networks would push the second's code out of the processor's cache.
        tracked = []
        for frame, camera, time_s in frames:
            picture, elapsed_s = picture_of(frame, self.mirrored), self._advance(time_s)
            tracked.append((frame, picture, camera, elapsed_s, self._tracker(picture, elapsed_s)))
        return [self._observe(*one) for one in tracked]

    def predict(self, seen: list[Seen]) -> Prediction | None:
        """Safe to call from another thread."""
        crops = _stack(seen)
        return self._model(crops) if crops else None

    def conclude(self, seen: list[Seen], prediction: Prediction | None) -> RawChunk:
        counts, arrays = [len(one.faces) for one in seen], {}
        if prediction is not None:
            observations = [observation for one in seen for observation in one.observations]
            sizes_wh = np.repeat([one.frame.size_wh for one in seen], counts, axis=0)
            signatures = [_NO_SIGNATURE if f.signature is None else f.signature for one in seen for f in one.faces]
            known = {"features": prediction.features, "signature": np.array(signatures)}
            arrays = Gazes.of(
                None, False, **interpret(observations, prediction, sizes_wh, self.mirrored) | known
            ).arrays
        return RawChunk(arrays, counts, [one.camera for one in seen], [one.elapsed_s for one in seen], self.mirrored)

    def _advance(self, time_s: float | None) -> float:
        """The seconds since the last frame. The clock goes on where times are missing, repeat or run backward."""
        elapsed_s = 0.0 if time_s is None or self._time_s is None else time_s - self._time_s
        self._time_s = time_s
        return elapsed_s if 0 < elapsed_s < np.inf else UNTIMED_FRAME_S

    def _observe(
        self, frame: Frame, picture: Picture, camera: Camera, elapsed_s: float, faces: list[TrackedFace]
    ) -> Seen:
        spec, known = self._model.crop, self._poses
        self._poses = {one.face: known.get(one.face) or fit_head_pose(one.face.landmarks_px, camera) for one in faces}
        pixels = None
        if spec.needs_colour and faces:
            pixels = np.ascontiguousarray(frame.rgb[:, ::-1] if self.mirrored else frame.rgb)
        placed = (place(one, self._poses[one.face], camera) for one in faces)
        return Seen(frame, camera, elapsed_s, faces, [observe(one, pixels, picture, camera, spec) for one in placed])


def _stack(seen: list[Seen]) -> dict[str, np.ndarray]:
    crops = [observation.crops for one in seen for observation in one.observations]
    return {name: np.array([crop[name] for crop in crops]) for name in crops[0]} if crops else {}
