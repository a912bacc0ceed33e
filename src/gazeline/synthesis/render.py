"""One labelled image from a head and a scene."""

from dataclasses import dataclass

import cv2
import numpy as np

from gazeline.geometry.angles import angles_from_vector
from gazeline.geometry.camera import Camera
from gazeline.synthesis import surroundings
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


def render(head: Head, scene: Scene, camera: Camera) -> Render:
    """The scene through a camera without distortion, whose matrix and size give the image."""
    if camera.size_wh is None or camera.distorts:
        raise ValueError("rendering needs a camera with an image size and no distortion")
    return render_projected(head, scene, camera.matrix, camera.size_wh)


def render_projected(head: Head, scene: Scene, pixels_from_cam: np.ndarray, size_wh: tuple[int, int]) -> Render:
    """The scene through any 3×3 projection, such as that of a normalised view."""
    # A stream for each part, so that a change of pose or gaze leaves the others as they were.
    shape_rng, eye_rng, light_rng, extra_rng = np.random.default_rng(scene.seed).spawn(4)
    cam_from_sheet, origin_mm = scene.pose.cam_from_head @ head.sheet_from_head.T, scene.pose.origin_cam_mm
    gaze_cam = -cam_from_sheet[:, 2] if scene.own_eyes else np.asarray(scene.gaze_cam, float)
    gaze_sheet, lens_mm = gaze_cam @ cam_from_sheet, -origin_mm @ cam_from_sheet
    to_lens = lens_mm / np.linalg.norm(lens_mm)

    dioptres = random_dioptres(extra_rng) * scene.glasses
    sight = gaze_sheet if scene.own_eyes else sight_behind(gaze_sheet, to_lens, dioptres)
    shape = shape_face(head, shape_rng, scene.variety, float(angles_from_vector(sight).pitch_rad))
    eyes = pose_eyes(head, shape, scene, sight, to_lens, eye_rng)
    light = light_face(head, shape.vertices_mm, to_lens, light_rng, scene.variety)
    skin_gain = np.exp(scene.variety * (light_rng.normal(0, 0.18) + light_rng.normal(0, 0.025, 3)))

    projection = pixels_from_cam / np.linalg.norm(pixels_from_cam[2])
    px_per_mm = float(np.sqrt(abs(np.linalg.det(projection))) / (projection[2] @ origin_mm))
    image, depth_mm = surroundings.background(size_wh, extra_rng), np.full(size_wh[::-1], FAR_MM, np.float32)
    canvas = Canvas(image, depth_mm, projection @ np.c_[cam_from_sheet, origin_mm], px_per_mm)
    values = np.concatenate([GRID_MM, light, shape.vertices_mm], -1)
    shade(image, depth_mm, canvas.project(shape.vertices_mm), values, head, px_per_mm, eyes, lens_mm, skin_gain)

    if not scene.own_eyes:
        draw_lashes(canvas, head, eyes, shape.vertices_mm, eye_rng)
    hindrance = extra_rng.choice(_HINDRANCES, p=_HINDRANCE_SHARES) if scene.occluded else None
    if hindrance == "mask":
        surroundings.draw_mask(canvas, shape.vertices_mm, extra_rng)
    if hindrance == "fringe":
        draw_fringe(canvas, head, shape.vertices_mm, extra_rng)
    if scene.glasses or hindrance == "dark lenses":
        draw_glasses(canvas, shape, lens_mm, dioptres, hindrance == "dark lenses", extra_rng)
    if hindrance == "obstacle":
        surroundings.draw_obstacle(canvas, head.lid_rgb[0] * skin_gain, extra_rng)

    image_rgb = cv2.convertScaleAbs(image)
    eyes_px = canvas.project(on_grid(shape.vertices_mm, head.eyes_mm) * (1, 1, 0))[:, :2]
    if hindrance == "letterbox":
        surroundings.letterbox(image_rgb, eyes_px, px_per_mm, extra_rng)
    return Render(image_rgb, gaze_cam, eyes_px, px_per_mm)


_HINDRANCES = ("letterbox", "mask", "fringe", "obstacle", "dark lenses")
_HINDRANCE_SHARES = (0.5, 0.15, 0.17, 0.14, 0.04)
