import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazeline.errors import GazelineError
from gazeline.geometry.camera import Camera

MATRIX = np.array([[900.0, 0, 310], [0, 905, 250], [0, 0, 1]])
DISTORTION = np.array([[-0.25, 0.1, 0.001, -0.002, 1e-5]])
CAMERA = Camera(MATRIX, DISTORTION, (640, 480))


@pytest.mark.parametrize("name", ["camera.yaml", "camera.xml"])
@pytest.mark.parametrize("case", [str.lower, str.title])
def test_reads_what_opencv_writes(tmp_path, name, case):
    storage = cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_WRITE)
    entries = {"image_width": 640, "image_height": 480, "camera_matrix": MATRIX, "distortion_coefficients": DISTORTION}
    for key, value in entries.items():
        storage.write(case(key), value)
    storage.release()
    assert Camera.load(tmp_path / name).to_dict() == CAMERA.to_dict()


def test_reads_the_older_opencv_header_with_windows_line_ends(tmp_path):
    text = "%YAML:1.0\n---\ncamera_matrix: !!opencv-matrix\n  rows: 3\n  data: [9e2, 0., 310, 0, 905, 250, 0, 0, 1]\n"
    (tmp_path / "c.yml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert Camera.load(tmp_path / "c.yml").matrix == pytest.approx(MATRIX)


def test_reads_the_key_names_of_opencvs_api(tmp_path):
    (tmp_path / "c.yaml").write_text(f"cameraMatrix: {MATRIX.tolist()}\ndistCoeffs: {DISTORTION.tolist()}")
    assert Camera.load(tmp_path / "c.yaml").distortion == pytest.approx(DISTORTION[0])


def test_saved_ros_style_file_comes_back(tmp_path):
    CAMERA.save(tmp_path / "kamera ü.yaml")
    assert Camera.load(tmp_path / "kamera ü.yaml").to_dict() == CAMERA.to_dict()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no camera_matrix"),
        ("camera_matrix: [1, 2, 3]", "3 numbers"),
        ("camera_matrix: [900, 0, 0, 0, 900, 0, 320, 240, 1]", "fx 0 cx"),
        ("camera_matrix: [9, 0, 1, 0, 9, 1, 0, 0, 1]\ndistortion_model: omni", "lens models"),
        ("K: [9, 0, 1, 0, 9, 1, 0, 0, 1]\nD: [1, 1, 1, 1, 1]\nfisheye_model: 1", "fisheye lens has 4"),
        ("K: [900, 0, 320, 0, 900, 240, 0, 0, 1]\nwidth: 640", "both"),
        ("K: [3.6, 0, 320, 0, 3.6, 240, 0, 0, 1]", "3.6 is too short.*in pixels"),
        ("K: [85, 0, 320, 0, 85, 240, 0, 0, 1]\nwidth: 640\nheight: 480", "85 is too short"),
        ("K: [900, 0, 650, 0, 900, 352, 0, 0, 1]\nwidth: 1920\nheight: 1080", "1920×1080, but .* 1301×705"),
        ("K: [600, 0, 315, 0, 600, 246, 0, 0, 1]\nwidth: 1280\nheight: 720", "1280×720, but"),
        ("K: [1400, 0, 960, 0, 1400, 540, 0, 0, 1]\nwidth: 640\nheight: 480", "640×480, but"),
        ("camera_matrix: [9, 0, 1, 0, 9, 1, 0, 0, 1]\nlens_distortion: [1, 0, 0, 0]", "rename 'lens_distortion'"),
        ("<opencv_storage>", "no element"),
    ],
)
def test_bad_file_is_named_in_one_line(tmp_path, text, cause):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(GazelineError, match=rf"^.*bad\.yaml: .*{cause}.*$"):
        Camera.load(tmp_path / "bad.yaml")


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(0, 639), st.floats(0, 479))
def test_rays_undo_projection(x_px, y_px):
    assert CAMERA.project(500 * CAMERA.rays([x_px, y_px])) == pytest.approx([x_px, y_px], abs=0.01)


def test_other_resolution_is_scaled_and_other_shape_refused():
    assert CAMERA.for_size(1280, 960).project([30, 20, 500]) == pytest.approx(2 * CAMERA.project([30, 20, 500]) + 0.5)
    with pytest.raises(GazelineError, match="1280×720"):
        CAMERA.for_size(1280, 720)


@pytest.mark.parametrize("size_wh", [(1280, 960), (320, 240), (960, 720)])
def test_a_camera_without_a_size_is_refused_for_images_that_it_cannot_fit(size_wh):
    unsized = Camera(MATRIX)
    assert unsized.for_size(640, 480) is unsized
    with pytest.raises(GazelineError, match="add the image_width and image_height"):
        unsized.for_size(*size_wh)


@pytest.mark.parametrize(
    "size", ["width: 640\nheight: 480", "Image Width: 640\nimageHeight: 480.0", "resolution: [640, 480]"]
)
def test_the_image_size_is_read_under_its_usual_names(tmp_path, size):
    (tmp_path / "c.yaml").write_text(f"{size}\nK: {MATRIX.ravel().tolist()}\nD: {DISTORTION[0].tolist()}")
    assert Camera.load(tmp_path / "c.yaml").to_dict() == CAMERA.to_dict()


@pytest.mark.parametrize(("centre", "note"), [((60, 250), ""), ((160, 120), "cropped: true")])
def test_an_image_that_is_cut_off_centre_keeps_its_matrix(tmp_path, centre, note):
    text = "width: 640\nheight: 480\nK: [900, 0, {}, 0, 900, {}, 0, 0, 1]\n".format(*centre)
    (tmp_path / "c.yaml").write_text(text + note)
    Camera.load(tmp_path / "c.yaml").save(tmp_path / "again.yaml")
    assert Camera.load(tmp_path / "again.yaml").project([0, 0, 1]) == pytest.approx(centre)


@pytest.mark.parametrize("model", ["distortion_model: equidistant", "distortion_model: Fisheye", "fisheye_model: 1"])
@pytest.mark.parametrize("k1", [0, -0.03])
def test_a_fisheye_bends_rays_as_kannala_and_brandt_define(tmp_path, model, k1):
    text = f"width: 640\nheight: 480\nK: [220, 0, 320, 0, 220, 240, 0, 0, 1]\nD: [{k1}, 0, 0, 0]\n{model}"
    (tmp_path / "c.yaml").write_text(text)
    Camera.load(tmp_path / "c.yaml").save(tmp_path / "again.yaml")
    camera, angle = Camera.load(tmp_path / "again.yaml"), np.radians(60)
    ray, pixel = [np.tan(angle), 0, 1], np.array([320 + 220 * (angle + k1 * angle**3), 240])
    assert camera.project(ray) == pytest.approx(pixel)
    assert camera.for_size(1280, 960).rays(2 * pixel + 0.5) == pytest.approx(ray, abs=1e-3)
    assert not camera.is_same_lens(Camera(camera.matrix, camera.distortion, camera.size_wh))
