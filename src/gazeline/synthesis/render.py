"""One labelled image from a head and a scene."""

from dataclasses import dataclass

import cv2
import numpy as np

from gazeline.datasets.eye_labels import aperture, seen_from_pose
from gazeline.geometry.angles import angles_from_vector
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalization import aim_at
from gazeline.synthesis import ranges, surroundings
from gazeline.synthesis.canvas import Canvas
from gazeline.synthesis.eyes import pose_eyes
from gazeline.synthesis.glasses import draw_glasses, random_dioptres, sight_behind
from gazeline.synthesis.hair import draw_fringe, draw_lashes
from gazeline.synthesis.head import GRID_MM, Head
from gazeline.synthesis.lighting import light_face
from gazeline.synthesis.raster import FAR_MM, shade
from gazeline.synthesis.scene import Scene
from gazeline.synthesis.shape import on_grid, shape_face


@dataclass(frozen=True, eq=False)
class Render:
    image_rgb: np.ndarray
    gaze_cam: np.ndarray
    eyes_px: np.ndarray  # (2, 2) midway between each eye's corners
    px_per_mm: float
    eyes_open: np.ndarray  # (2,) apertures
    eyes_seen: np.ndarray  # (2,) 1 in view, 0 covered, NaN in between


def render(head: Head, scene: Scene, camera: Camera) -> Render:
    """The scene through a camera without distortion, whose matrix and size give the image."""
    if camera.size_wh is None or camera.distorts:
        raise ValueError("rendering needs a camera with an image size and no distortion")
    return render_projected(head, scene, camera.matrix, camera.size_wh)


def render_projected(head: Head, scene: Scene, pixels_from_cam: np.ndarray, size_wh: tuple[int, int]) -> Render:
    """The scene through any 3×3 projection, such as that of a normalised view."""
    # A stream for each part, so that a change of pose or gaze leaves the others as they were.
    shape_rng, eye_rng, light_rng, extra_rng = np.random.default_rng(scene.seed).spawn(4)
    cam_from_texture, origin_mm = scene.pose.cam_from_head @ head.texture_from_head.T, scene.pose.origin_cam_mm
    gaze_cam = -cam_from_texture[:, 2] if scene.own_eyes else np.asarray(scene.gaze_cam, float)
    gaze_texture, lens_mm = gaze_cam @ cam_from_texture, -origin_mm @ cam_from_texture
    to_lens = lens_mm / np.linalg.norm(lens_mm)

    dioptres = random_dioptres(extra_rng) * scene.glasses
    sight = gaze_texture if scene.own_eyes else sight_behind(gaze_texture, to_lens, dioptres)
    shape = shape_face(head, shape_rng, scene.variety, float(angles_from_vector(sight).pitch_rad))
    eyes = pose_eyes(head, shape, scene, sight, to_lens, eye_rng)
    light = light_face(head, shape.vertices_mm, to_lens, light_rng, scene.variety)
    skin_gain = np.exp(scene.variety * (light_rng.normal(0, 0.18) + light_rng.normal(0, 0.025, 3)))

    projection = pixels_from_cam / np.linalg.norm(pixels_from_cam[2])
    px_per_mm = float(np.sqrt(abs(np.linalg.det(projection))) / (projection[2] @ origin_mm))
    image, depth_mm = surroundings.background(size_wh, extra_rng), np.full(size_wh[::-1], FAR_MM, np.float32)
    canvas = Canvas(image, depth_mm, projection @ np.c_[cam_from_texture, origin_mm], px_per_mm)
    values = np.concatenate([GRID_MM, light, shape.vertices_mm], -1)
    shade(image, depth_mm, canvas.project(shape.vertices_mm), values, head, px_per_mm, eyes, lens_mm, skin_gain)

    if not scene.own_eyes:
        draw_lashes(canvas, head, eyes, shape.vertices_mm, eye_rng)
    shares = ranges.HINDRANCE_SHARES
    hindrance = extra_rng.choice(list(shares), p=list(shares.values())) if scene.occluded else None
    eyes_px = canvas.project(on_grid(shape.vertices_mm, head.eyes_mm) * (1, 1, 0))[:, :2]
    eyes_seen = seen_from_pose(aim_at(origin_mm, scene.pose.cam_from_head) @ -scene.pose.cam_from_head[:, 2])
    if hindrance in ("fringe", "dark lenses"):
        eyes_seen = np.where(eyes_seen == 0, 0, np.nan)
    if hindrance == "mask":
        surroundings.draw_mask(canvas, shape.vertices_mm, extra_rng)
    if hindrance == "fringe":
        draw_fringe(canvas, head, shape.vertices_mm, extra_rng)
    if scene.glasses or hindrance == "dark lenses":
        draw_glasses(canvas, shape, lens_mm, dioptres, hindrance == "dark lenses", extra_rng)
    if hindrance == "obstacle":
        before = _around_eyes(image, eyes_px, px_per_mm)
        surroundings.draw_obstacle(canvas, head.lid_rgb[0] * skin_gain, extra_rng)
        covered = (before != _around_eyes(image, eyes_px, px_per_mm)).mean(1)
        eyes_seen = np.where(covered > 0.8, 0, np.where(covered > 0.2, np.nan, eyes_seen))

    image_rgb = cv2.convertScaleAbs(image)
    if hindrance == "letterbox":
        surroundings.letterbox(image_rgb, eyes_px, px_per_mm, extra_rng)
    eyes_open = aperture(np.diff(eyes.lids_y_mm, axis=1).max((1, 2)))
    return Render(image_rgb, gaze_cam, eyes_px, px_per_mm, eyes_open, eyes_seen)


def _around_eyes(image: np.ndarray, eyes_px: np.ndarray, px_per_mm: float) -> np.ndarray:
    """(2, N) pixel values across each eye's opening."""
    size_wh = (round(20 * px_per_mm) + 1, round(8 * px_per_mm) + 1)
    return np.array([cv2.getRectSubPix(image, size_wh, eye).ravel() for eye in eyes_px.tolist()])
