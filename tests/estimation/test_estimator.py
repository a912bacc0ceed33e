import numpy as np
import pytest
from face_scenes import eyes_at, save_model, scene, stranger
from media.clips import write_video

from gazeline import predict_video, table_rows
from gazeline.calibration.correction import Correction
from gazeline.calibration.stored import Calibration, ScreenError, Setup
from gazeline.errors import GazelineError
from gazeline.estimation.estimator import GazeEstimator
from gazeline.geometry.angles import angle_between_deg, vector_from_angles
from gazeline.geometry.camera import Camera
from gazeline.geometry.crops import CropSpec
from gazeline.geometry.normalization import Normalization
from gazeline.geometry.screen import Screen
from gazeline.media.frame import Frame
from gazeline.media.videos import read_video


@pytest.fixture
def model(tmp_path):
    return lambda **answers: save_model(tmp_path / "known.onnx", **answers)


def test_a_frame_without_faces_gives_an_empty_result(model):
    estimator = GazeEstimator(model())
    for gazes in estimator(scene()), estimator.step(scene()):
        assert gazes.direction_cam.shape == (0, 3) and gazes.camera.size_wh == (640, 360)


def test_straight_ahead_for_the_network_is_the_lens_wherever_the_face_is(model):
    gazes = GazeEstimator(model(gaze=(0, 0, -1)))(scene((520, 100, 0.8)))
    assert gazes.status.tolist() == ["ok"] and gazes.lens_angle_deg[0] < 1.5
    assert gazes.yaw_deg[0] == pytest.approx(np.degrees(np.arctan(200 / 640)), abs=1)
    # 63 mm span 43 × 0.8 px, at a focal length of 640 px.
    assert gazes.origin_cam_mm[0, 2] == pytest.approx(63 * 640 / (43 * 0.8), rel=0.07)
    np.testing.assert_allclose(gazes.eyes_px[0], eyes_at(520, 100, 0.8), atol=2)


@pytest.mark.parametrize("method", ["virtual", "affine"])
def test_gaze_turns_back_with_the_crop(model, method):
    spec = CropSpec(Normalization(method), face_px=16, eye_size_wh=None)
    estimator = GazeEstimator(model(spec=spec, gaze=vector_from_angles(np.radians(20), 0)))
    gazes = estimator.step(scene((320, 170, 1, 27)))
    # The photo has 3° of roll already. Up for a head rolled clockwise is partly image-right.
    assert gazes.head_deg[0, 2] == pytest.approx(30, abs=2.5)
    assert (gazes.pitch_deg[0], gazes.yaw_deg[0]) == pytest.approx((17.2, -10.3), abs=1.5)


@pytest.mark.parametrize(("eyes_open", "status"), [((0.1, 0.4), "eyes_closed"), ((0.1, 0.9), "ok"), ((1, 1), "ok")])
def test_a_blink_gets_no_gaze_and_a_wink_does(model, eyes_open, status):
    gazes = GazeEstimator(model(eyes_open=eyes_open, error_deg=5)).step(scene((320, 150)))
    assert gazes.status.tolist() == [status]
    assert gazes.has_gaze[0] == (gazes.error_deg[0] == 5) == (status == "ok")
    np.testing.assert_allclose(gazes.eyes_open[0], eyes_open, atol=1e-6)
    assert np.isfinite(gazes.head_deg).all()


def test_eyes_beyond_the_edge_get_no_gaze(model):
    estimator = GazeEstimator(model())
    seen = [estimator.step(scene((320, y, 2))) for y in range(60, -60, -4)]
    statuses = [status for gazes in seen for status in gazes.status]
    assert statuses[0] == "ok" and "eyes_hidden" in statuses
    for gazes in seen:
        assert (gazes.has_gaze == (gazes.status == "ok")).all() and (gazes.box_px >= 0).all()


def test_the_models_head_direction_counts_half_and_the_roll_stays(model):
    image = scene((320, 170, 1, -3))
    landmarks_deg = GazeEstimator(model()).step(image).head_deg[0]
    estimator = GazeEstimator(model(head=vector_from_angles(*np.radians([10, 25]))))
    mean_deg = np.mean([landmarks_deg[:2], (10, 25)], 0)
    assert estimator.step(image).head_deg[0] == pytest.approx([*mean_deg, 0], abs=2)


def test_a_mirrored_photo_negates_yaw(model):
    estimator, image = GazeEstimator(model()), scene((120, 120, 1.2, 8))
    plain, flipped = estimator(image), estimator(image[:, ::-1])
    assert abs(plain.yaw_deg[0]) > 5
    assert angle_between_deg(plain.direction_cam, flipped.direction_cam * (-1, 1, 1))[0] < 1
    np.testing.assert_allclose(flipped.head_deg, plain.head_deg * (1, -1, -1), atol=1)


def test_a_mirrored_recording_gives_the_true_gaze_and_its_own_pixels(model):
    image = scene((200, 120, 1.2, 8))
    plain, mirrored = GazeEstimator(model())(image), GazeEstimator(model(), mirrored=True)(image[:, ::-1])
    np.testing.assert_allclose(mirrored.direction_cam, plain.direction_cam)
    np.testing.assert_allclose(mirrored.eyes_px, plain.eyes_px * (-1, 1) + (639, 0))
    left, top, width, height = plain.box_px[0]
    np.testing.assert_allclose(mirrored.box_px[0], [639 - left - width, top, width, height])


@pytest.mark.parametrize("colour", [False, True])
def test_a_stream_gives_what_steps_give_from_a_newcomers_first_frame_on(model, tmp_path, colour):
    images = [scene((150 + 2 * i, 150), other=[(450, 160 - i)] * (i > 3)) for i in range(21)] + [scene()] * 9
    clip = write_video(tmp_path / "clip.mp4", images)
    estimator = GazeEstimator(model(spec=CropSpec(face_px=16, face_grey=not colour)), smooth=True)
    streamed = list(estimator.stream(read_video(clip)))
    assert [frame.index for frame, _ in streamed] == list(range(30))
    assert [len(gazes) for _, gazes in streamed] == [1] * 4 + [2] * 17 + [0] * 9
    for frame, gazes in streamed:
        stepped = estimator.step(frame)
        assert stepped.face_id.tolist() == gazes.face_id[: len(stepped)].tolist()
        assert len(stepped) == len(gazes) or frame.index < 4 + 15
        np.testing.assert_allclose(stepped.direction_cam[:1], gazes.direction_cam[:1], atol=1e-5)
        np.testing.assert_allclose(stepped.eyes_px, gazes.eyes_px[: len(stepped)], atol=2)
    estimator.reset()
    assert angle_between_deg(estimator.step(images[0]).direction_cam, streamed[0][1].direction_cam)[0] < 1


def test_one_person_stays_on_the_participant_while_someone_walks_past(model):
    estimator = GazeEstimator(model(), one_person=True)
    seen = [estimator.step(scene((320, 150), other=[(x, 160, 1.3)])) for x in range(-150, 600, 12)]
    assert {face_id for gazes in seen for face_id in gazes.face_id} == {0}
    assert min(map(len, seen)) == 0 and len(seen[-1]) == 1


def calibration_for(seat_cam_mm, model_name="known"):
    screen = Screen((1000, 1000), (1000, 1000), (500, 500))
    setup = Setup(model_name, Camera.guess(640, 360))
    return Calibration(screen, Correction(), tuple(seat_cam_mm), setup, ScreenError(0, 0, 0))


def test_only_the_calibrated_person_gets_a_point_on_the_screen(model):
    estimator = GazeEstimator(model(gaze=(0, 0, -1)))
    estimator.calibration = calibration_for(estimator(scene((120, 150))).origin_cam_mm[0])
    stranger, sitter = estimator(scene((120, 150), other=[(500, 150, 1.4)]))
    assert np.isnan(stranger.screen_px).all() and stranger.has_gaze[0] and not stranger.on_screen[0]
    assert sitter.screen_px[0] == pytest.approx([500, 500], abs=30) and sitter.on_screen[0]
    assert np.isnan(estimator(scene(other=[(500, 150, 1.4)])).screen_px).all()


def test_a_calibration_for_another_model_mirroring_or_shape_of_picture_is_refused(model):
    with pytest.raises(GazelineError, match="made with elder, not known"):
        GazeEstimator(model(), calibration=calibration_for((0, 0, 900), "elder"))
    with pytest.raises(GazelineError, match="without --mirrored"):
        GazeEstimator(model(), calibration=calibration_for((0, 0, 900)), mirrored=True)
    estimator = GazeEstimator(model(), calibration=calibration_for((0, 0, 900)))
    assert estimator(scene((640, 300, 2), size_wh=(1280, 720))).on_screen.all()
    with pytest.raises(GazelineError, match="another camera"):
        estimator(scene(size_wh=(640, 480)))


def statuses(clip, **options):
    results = predict_video(clip, one_person=True, **options)
    return [row["status"] for frame, gazes in results for row in table_rows("", frame.index, frame.time_s, gazes)]


def test_in_a_file_the_participant_is_not_whoever_came_first(model, tmp_path):
    poster = (560, 90, 0.6)
    clip = write_video(tmp_path / "clip.mp4", [scene(poster)] * 4 + [scene(poster, other=[(280, 170, 1.4)])] * 10)
    assert statuses(clip, model=model()) == ["no_participant"] * 4 + ["ok"] * 10
    results = list(predict_video(clip, model=model(), one_person=True))
    assert {gazes.set_aside for _, gazes in results} == {(0,)}
    for (frame, _), plain in zip(results, read_video(clip), strict=True):
        np.testing.assert_array_equal(frame.rgb, plain.rgb)


def test_a_stranger_in_the_seat_is_not_the_participant_who_returns_in_other_light(model, tmp_path):
    seat = (320, 150, 1.4)
    dusk = (scene(seat) * np.linspace(0.2, 0.8, 640)[:, None] * (1.2, 0.9, 0.6)).astype(np.uint8)
    clip = write_video(tmp_path / "clip.mp4", [stranger(seat)] * 6 + [scene(seat)] * 4 + [scene()] * 2 + [dusk] * 14)
    seen = statuses(clip, model=model())
    assert seen[:12] + seen[-5:] == ["no_participant"] * 6 + ["ok"] * 4 + ["no_face"] * 2 + ["ok"] * 5


def test_hindsight_keeps_the_frames_before_a_failure(model):
    def read():
        yield from (Frame(scene((320, 150)), "cut.mp4", index, index / 30) for index in range(3))
        raise GazelineError("cut short")

    seen = []
    with pytest.raises(GazelineError, match="cut short"):
        for frame, gazes in GazeEstimator(model(), one_person=True).review(read):
            seen.append((frame.index, len(gazes)))
    assert seen == [(0, 1), (1, 1), (2, 1)]


def test_unusable_cameras_models_and_arrays_are_named(model):
    with pytest.raises(GazelineError, match=r"wide\.jpg: the image is 640×360"):
        GazeEstimator(model(), Camera.guess(640, 480))(Frame(scene(), "wide.jpg"))
    with pytest.raises(GazelineError, match="relative to the head"):
        GazeEstimator(model(settings={"gaze_frame": "head"}))
    with pytest.raises(GazelineError, match="uint8"):
        GazeEstimator(model())(scene() / 255)


def test_in_a_photo_only_the_calibrated_face_gets_the_steadier_estimate(model):
    estimator, image = GazeEstimator(model()), scene((120, 150), other=[(500, 150, 1.4)])
    estimator.model.with_shifts = lambda crops: estimator.model(crops)._replace(gaze_norm=np.array([[0.6, 0, -0.8]]))
    plain = estimator(image)
    estimator.calibration = calibration_for(plain.origin_cam_mm[1])
    assert estimator(image).lens_angle_deg[1] == pytest.approx(37, abs=1)
    np.testing.assert_array_equal(estimator(image).direction_cam[0], plain.direction_cam[0])


def test_shifted_crops_average_to_the_plain_answer_and_keep_each_face_apart(model):
    network = GazeEstimator(model()).model
    faces = np.zeros((2, 1, 16, 16), np.uint8)
    faces[1, :, 3:13, 10:13] = 255
    crops = {"face": faces, "eyes": np.zeros((2, 1, 16, 16), np.uint8)}
    plain = network.with_mirror(crops).gaze_norm
    assert angle_between_deg(*plain) > 5
    np.testing.assert_allclose(network.with_shifts(crops).gaze_norm, plain, atol=0.01)


def test_a_frame_that_does_not_fit_the_camera_costs_none_before_it(model):
    images = [scene(size_wh=(320, 180))] * 20 + [scene(size_wh=(240, 180))] * 5
    estimator, done = GazeEstimator(model(), Camera.pinhole(300, 320, 180)), []
    with pytest.raises(GazelineError, match="the camera file is for 320×180"):
        for frame, _ in estimator.stream(Frame.from_array(image, index=at) for at, image in enumerate(images)):
            done.append(frame.index)
    assert done == list(range(20))
