"""A rendered person in front of a laptop, who looks at whichever pixel of its screen they are told."""

from functools import cache

import numpy as np
from skimage import data

from gazeline.geometry.angles import head_rotation, unit
from gazeline.geometry.camera import Camera
from gazeline.geometry.normalization import HeadPose
from gazeline.synthesis.portraits import lift_portrait
from gazeline.synthesis.render import render
from gazeline.synthesis.scene import Scene

SCREEN_PX, SCREEN_MM = (1280, 720), (416, 234)
WEBCAM = Camera.pinhole(760, 640, 480)
SEAT_MM = (0, -10, 520)
GRID_PX = np.array([(x, y) for y in (40, 360, 680) for x in (80, 640, 1200)], float)


@cache
def astronaut():
    return lift_portrait(data.astronaut())


def looking_at(target_px, origin_mm=SEAT_MM, head_yaw_deg=0.0, closed=0.0, head=None, camera=WEBCAM, **scene):
    """An RGB frame. The lens is at the middle of the screen's top edge."""
    x_mm, y_mm = np.multiply(target_px, SCREEN_MM) / SCREEN_PX
    gaze = unit(np.subtract((SCREEN_MM[0] / 2 - x_mm, y_mm, 0), origin_mm))
    pose = HeadPose(head_rotation(np.radians(-7), np.radians(head_yaw_deg)), np.array(origin_mm, float))
    scene = Scene(pose, gaze, closed=(closed, closed), **{"variety": 0.0, **scene})
    return render(head or astronaut(), scene, camera).image_rgb
