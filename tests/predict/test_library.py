import threading

import numpy as np
import pytest
from predict.footage import BLANK, portrait, save_clip, save_photo
from rendered_sitter import astronaut

import gazeline
from gazeline.geometry.angles import head_rotation, vector_from_angles
from gazeline.geometry.normalization import HeadPose
from gazeline.synthesis.render import render
from gazeline.synthesis.scene import Scene


def rendered(pitch_deg=0, yaw_deg=0, head_yaw_deg=0, x_mm=0):
    pose = HeadPose(head_rotation(0, np.radians(head_yaw_deg)), np.array([x_mm, 0, 550.0]))
    scene = Scene(pose, vector_from_angles(np.radians(pitch_deg), np.radians(yaw_deg)), variety=0)
    return render(astronaut(), scene, gazeline.Camera.guess(640, 480)).image_rgb


def pitch_and_yaw(image, **options):
    gazes = gazeline.predict(image, **options)
    assert gazes.status.tolist() == ["ok"]
    return np.array([gazes.pitch_deg[0], gazes.yaw_deg[0]])


def test_every_public_name_loads():
    assert all(getattr(gazeline, name).__name__ == name for name in gazeline.__all__)
    assert not hasattr(gazeline, "nonesuch")


def test_looking_to_image_left_raises_yaw_only():
    change = pitch_and_yaw(rendered(yaw_deg=15)) - pitch_and_yaw(rendered(yaw_deg=-15))
    assert change == pytest.approx([0, 30], abs=6)


def test_looking_up_raises_pitch_only():
    change = pitch_and_yaw(rendered(pitch_deg=12)) - pitch_and_yaw(rendered(pitch_deg=-12))
    assert change == pytest.approx([24, 0], abs=6)


def test_a_mirrored_photo_negates_yaw_unless_declared():
    image = rendered(8, 20, head_yaw_deg=10, x_mm=60)
    pitch, yaw = pitch_and_yaw(image)
    assert yaw > 12
    assert pitch_and_yaw(image[:, ::-1]) == pytest.approx([pitch, -yaw], abs=3)
    assert pitch_and_yaw(image[:, ::-1], mirrored=True) == pytest.approx([pitch, yaw], abs=3)


@pytest.mark.parametrize(
    "image", [BLANK, BLANK[:1, :1], BLANK[:2], BLANK[..., 0]], ids=["blank", "dot", "strip", "grey"]
)
def test_no_face_is_an_empty_result(image):
    assert gazeline.predict(image).direction_cam.shape == (0, 3)


def test_faces_across_the_edge_or_in_profile_never_raise():
    face = portrait()
    images = [part for at in (100, 115, 130, 150) for part in (face[at:], face[:at], face[:, at:], face[:, :at])]
    images += [rendered(head_yaw_deg=yaw, yaw_deg=yaw) for yaw in (-88, -70, 75, 88)]
    results = [gazeline.predict(image) for image in images]
    assert sum(map(len, results)) >= 4
    for image, gazes in zip(images, results, strict=True):
        assert gazeline.draw_gazes(image, gazes).shape == image.shape
        assert (gazes.has_gaze == (gazes.status == "ok")).all()
        np.testing.assert_allclose(np.linalg.norm(gazes.direction_cam[gazes.has_gaze], axis=1), 1, atol=1e-5)


def test_a_video_is_an_iterator_that_can_be_left_early(tmp_path):
    clip = save_clip(tmp_path / "a.mp4", 40)
    assert [(frame.index, gazes.face_id.tolist()) for frame, gazes in gazeline.predict_video(clip)] == [
        (index, [0]) for index in range(40)
    ]
    threads = set(threading.enumerate())
    for _ in gazeline.predict_video(clip):
        break
    assert set(threading.enumerate()) <= threads
    with pytest.raises(gazeline.GazelineError, match="predict_video"):
        gazeline.predict(clip)


def test_a_changed_camera_file_is_read_again(tmp_path):
    photo, camera = save_photo(tmp_path / "a.png"), tmp_path / "camera.yaml"
    distances_mm = []
    for focal_px in 500, 1000:
        gazeline.Camera.pinhole(focal_px, 256, 256).save(camera)
        distances_mm.append(gazeline.predict(photo, camera=camera).origin_cam_mm[0, 2])
    assert distances_mm[1] == pytest.approx(2 * distances_mm[0], rel=0.05)
