"""Random labelled shots of a head: whole frames, or faces as the normalised camera sees them."""

import cv2
import numpy as np

from gazeline.datasets.eye_labels import eye_columns
from gazeline.datasets.samples import Cell, Sample
from gazeline.geometry.angles import head_angles, head_rotation
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalization import HeadPose, Normalization, view_face
from gazeline.synthesis.head import Head
from gazeline.synthesis.render import Render, render, render_projected
from gazeline.synthesis.scene import Scene, random_scene
from gazeline.synthesis.sensor import degrade

FRAME_CAMERA = Camera.guess(640, 480)
_MESH_REACH_RAD = np.radians(55)  # landmarks read any profile as this turn


def shoot_frame(head: Head, rng: np.random.Generator) -> tuple[Scene, Render, np.ndarray]:
    """A scene, its clean render, and the RGB frame that a webcam would give. Faces are 60 to 260 px wide."""
    distance_mm = np.exp(rng.uniform(np.log(350), np.log(1500)))
    room_mm = np.maximum(distance_mm * np.array([0.42, 0.3]) - (90, 120), 0)
    scene = random_scene(rng, np.r_[rng.uniform(-room_mm, room_mm) - (0, 20), distance_mm])
    clean = render(head, scene, FRAME_CAMERA)
    if rng.random() < 0.12:
        grey = degrade(cv2.cvtColor(clean.image_rgb, cv2.COLOR_RGB2GRAY), clean.px_per_mm, rng)
        return scene, clean, cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    return scene, clean, degrade(clean.image_rgb, clean.px_per_mm, rng)


def shoot_sample(head: Head, rng: np.random.Generator, source: str, grey: bool) -> Sample:
    """A face rendered straight into a normalised view that is a little off, as one set up from landmarks is."""
    scene = random_scene(rng, np.array([0, 0, np.exp(rng.uniform(np.log(400), np.log(2500)))]))
    pose, slip = scene.pose, rng.choice([0.6, 1.0, 2.0], p=[0.4, 0.5, 0.1])
    turn = head_rotation(*np.radians(slip * rng.normal(0, (5, 5, 2))))
    shift_mm = slip * rng.normal(0, 1.2, 3)
    # Landmarks understate how far a head is turned, and so take it to be further away.
    distance_error = np.exp(slip * rng.normal(0, 0.035) + rng.uniform(0, 0.55) * pose.cam_from_head[0, 2] ** 2)
    pitch_rad, yaw_rad, roll_rad = head_angles(pose.cam_from_head)
    read = head_rotation(pitch_rad, np.clip(yaw_rad, -_MESH_REACH_RAD, _MESH_REACH_RAD), roll_rad)
    believed = HeadPose(read @ turn, pose.origin_cam_mm * distance_error + shift_mm)
    view = view_face(Normalization(), FRAME_CAMERA, believed, np.zeros((2, 2)))
    shot = render_projected(head, scene, view.face_from_image @ FRAME_CAMERA.matrix, (view.size_px, view.size_px))
    face = degrade(cv2.cvtColor(shot.image_rgb, cv2.COLOR_RGB2GRAY) if grey else shot.image_rgb, shot.px_per_mm, rng)
    eyes_px = shot.eyes_px + shot.px_per_mm * slip * (rng.normal(0, 1.0, 2) + rng.normal(0, 0.8, (2, 2)))
    # Landmarks of the eye corners drift after the iris.
    eyes_px += shot.px_per_mm * rng.uniform(0, (3, 8)) * (shot.gaze_cam + pose.cam_from_head[:, 2])[:2]
    head_norm = view.norm_from_cam @ -pose.cam_from_head[:, 2]
    return Sample(
        face,
        eyes_px,
        view.gaze_to_norm(shot.gaze_cam),
        head_norm,
        head.subject,
        source,
        scene_columns(head, scene, shot),
    )


def scene_columns(head: Head, scene: Scene, shot: Render) -> dict[str, Cell]:
    flags = {"glasses": scene.glasses, "occluded": scene.occluded, "own_eyes": scene.own_eyes}
    marks = {name: int(flag) for name, flag in flags.items()}
    return {**eye_columns(shot.eyes_open, shot.eyes_seen), **marks, "portrait_sha256": head.portrait_sha256}
