"""Every format's miniature against the truth of its renders, then each format's own traps."""

import json
import shutil
from dataclasses import replace
from functools import partial

import cv2
import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from miniatures import formats
from miniatures.files import save_image, save_lines
from miniatures.gazehub import GAZEHUB_SETS, write_gazehub
from miniatures.shots import pitch_yaw, shoot
from scipy.io import loadmat, savemat
from scipy.spatial.transform import Rotation

from gazeline.datasets.prepare import FORMATS, prepare
from gazeline.datasets.readers import rt_gene
from gazeline.datasets.readers.options import PrepareOptions
from gazeline.errors import GazelineError
from gazeline.geometry.angles import angle_between_deg, vector_from_angles

# Photos without labels are tested with their teachers.
LABELLED = set(FORMATS) - {"photos"}
CASES = {
    **{name: (name, write) for name, write in formats.WRITERS.items() if name != "gazehub"},
    **{f"gazehub {name}": ("gazehub", partial(write_gazehub, dataset=name)) for name in GAZEHUB_SETS},
    "columbia bands": ("columbia", partial(formats.write_columbia, people=["0001"], bands=True)),
    "eth-xgaze 448": ("eth-xgaze", partial(formats.write_eth_xgaze, train=[0], test=[], size_px=448)),
    "eyediap ball": ("eyediap", partial(formats.write_eyediap, people=[12], session="B_FT_S")),
}


@pytest.fixture
def raw(tmp_path):
    return tmp_path / "räw"


@pytest.fixture
def run(raw, tmp_path):
    return lambda format, **options: prepare(format, raw, tmp_path / "out", PrepareOptions(**options), workers=1)


def edit(path, change):
    save_lines(path, change(path.read_text().splitlines()))


def difference(first, second):
    return np.abs(first.astype(float) - second).mean()


def assert_matches(data, truths, measured_pose=False):
    """Where the pose comes from landmarks, the crop and the roll are only near the truth."""
    assert data.columns["subject"].tolist() == [truth.subject for truth in truths]
    gaze_deg, head_deg, eyes_px, levels = (1.5, 12, 9, 18) if measured_pose else (0.01, 0.01, 6, 3)
    for row, (face, truth) in enumerate(zip(data.faces(range(len(data))), truths, strict=True)):
        for found, true, limit in ((data.gaze_norm, truth.gaze, gaze_deg), (data.head_norm, truth.head, head_deg)):
            assert np.isnan(found[row]).all() if true is None else angle_between_deg(found[row], true) < limit
        assert np.abs(data.eyes_px[row] - truth.eyes_px).max() < eyes_px
        assert difference(face, truth.face) < min(levels, difference(face[:, ::-1], truth.face))
        assert difference(face, truth.face) <= difference(face[..., ::-1], truth.face)


def test_every_format_has_a_miniature():
    assert set(formats.WRITERS) == LABELLED


@pytest.mark.parametrize("case", CASES)
def test_a_reader_recovers_the_rendered_faces_and_labels(case, raw, run):
    format, write = CASES[case]
    truths = write(raw)
    assert_matches(run(format), truths, measured_pose=format in ("columbia", "csv"))


@pytest.mark.parametrize("format", sorted(LABELLED))
def test_affine_pins_the_eyes_and_turns_the_gaze_with_them(format, raw, run):
    truths = formats.WRITERS[format](raw, count=2)
    data = run(format, normalization="affine", size=112, grey=True)
    assert data.normalization.method == "affine"
    assert data.faces([0]).shape == (1, 112, 112)
    np.testing.assert_allclose(data.eyes_px / 112, [[[0.3, 0.35], [0.7, 0.35]]] * len(truths), atol=1e-4)
    # Only roll is taken out, so the label differs from the virtual camera's by the face's 4° off the optical axis.
    assert angle_between_deg(data.gaze_norm[0], truths[0].gaze) < 5


def test_affine_takes_the_roll_out_of_a_ready_cut_face(raw, run):
    truth = formats.write_rt_gene(raw, people=["s001"], count=1)[0]
    tilted = cv2.warpAffine(truth.face, cv2.getRotationMatrix2D((112, 112), -15, 1), (224, 224))  # clockwise
    save_image(raw / "s001_glasses/inpainted/face/face_000001_rgb.png", tilted)
    save_lines(raw / "s001_glasses/label_combined.txt", ["1, [0, 0], [-0.5, 0], 0"])
    # Looking to image-right is, for a head tilted clockwise, a little upward.
    assert run("rt-gene", normalization="affine").columns["pitch_deg"][0] == pytest.approx(7.1, abs=2)


@pytest.mark.parametrize(("scaled", "expected"), [(False, (-0.29827, -0.02652)), (True, (-0.26319, -0.02324))])
def test_mpiifacegaze_gives_the_worked_example(raw, run, scaled, expected):
    formats.write_mpiifacegaze(raw, ["p00"], count=1)
    pose = (
        "-0.232179 0.055685 0.018205 28.35 1.17 529.78 27.792112 23.422692 524.537075 11.040978 166.869249 -27.728178"
    )
    edit(raw / "MPIIFaceGaze/p00/p00.txt", lambda lines: [" ".join([*lines[0].split()[:15], pose, "right"])])
    assert pitch_yaw(run("mpiifacegaze", scaled=scaled).gaze_norm[0]) == pytest.approx(expected, abs=1e-5)


def test_mpiifacegaze_counts_what_it_skips_and_takes_up_a_restored_image(raw, run, tmp_path):
    formats.write_mpiifacegaze(raw, ["p00"])
    home = raw / "MPIIFaceGaze/p00"
    (home / "day01/0000.jpg").rename(tmp_path / "away.jpg")
    (home / "day01/0001.jpg").write_bytes(b"broken")
    edit(home / "p00.txt", lambda lines: [*lines, "", "day01/0009.jpg 1 2"])
    data = run("mpiifacegaze")
    assert data.columns["source"].tolist() == ["p00/day01/0002.jpg", "p00/day01/0003.jpg"]
    assert data.skipped == {"image is missing": 1, "image is unreadable": 1, "label line is malformed": 1}
    (tmp_path / "away.jpg").rename(home / "day01/0000.jpg")
    assert len(run("mpiifacegaze")) == 3


def test_mpiifacegaze_follows_the_evaluation_subset_with_its_repeats(raw, run):
    truths = formats.write_mpiifacegaze(raw, ["p00"])
    lines = ["day01/0002.jpg left", "day01/0002.jpg right", "day01/0000.jpg left", "day09/0001.jpg left"]
    save_lines(raw / "MPIIFaceGaze/Evaluation Subset/sample list for eye image/p00.txt", lines)
    data = run("mpiifacegaze")
    assert_matches(data, [truths[2], truths[2], truths[0]])
    assert data.skipped == {"outside the evaluation subset": 2, "listed for evaluation but not labelled": 1}


def test_normalized_mpiifacegaze_with_opposite_signs_is_refused(raw, run):
    raw.mkdir()
    with h5py.File(raw / "p00.mat", "w") as file:
        file.create_dataset("Data/data", (3000, 3, 448, 448), "float32", chunks=(1, 3, 448, 448))
        file["Data/label"] = np.full((3000, 16), 0.15)
    with pytest.raises(GazelineError, match=r"mean gaze pitch is \+9°"):
        run("mpiifacegaze-normalized")


def test_eyediap_inverts_a_calibration_that_is_not_its_own_inverse(raw, run):
    rotation = Rotation.from_euler("xyz", [170, 12, 5], degrees=True).as_matrix()
    truths = formats.write_eyediap(raw, [1], session="A_FT_M", world_from_cam=rotation, camera_m=(0.1, -0.2, 0.9))
    assert_matches(run("eyediap"), truths)


def test_eyediap_joins_on_the_frame_and_drops_blinks_and_lost_tracking(raw, run):
    truths = formats.write_eyediap(raw, [1], count=6, blinks=[1])
    home = raw / "EYEDIAP/Data/1_A_CS_M"
    edit(home / "head_pose.txt", lambda lines: [*lines[:2], *lines[4:11], "10" + ";0" * 12, *lines[12:]])
    edit(home / "screen_coordinates.txt", lambda lines: [*lines[:16], "15;640", *lines[17:23]])
    data = run("eyediap")
    assert_matches(data, [truths[0], truths[3]])
    assert data.columns["frame"].tolist() == [0, 20]
    assert data.columns["session"].tolist() == ["1_A_CS_M"] * 2
    assert data.columns["target"].tolist() == ["CS"] * 2
    assert data.skipped == {"blinking": 1, "head or eyes not tracked": 1, "target not tracked": 2}
    assert run("eyediap", keep_blinks=True).columns["gaze_state"].tolist() == ["OK", "BK", "OK"]
    assert run("eyediap", every=7).columns["frame"].tolist() == [0, 7, 14, 21]


def test_eyediap_reports_missing_annotations_and_videos(raw, run):
    formats.write_eyediap(raw, [1, 2], session="A_DS_S")
    (raw / "EYEDIAP/Data/2_A_DS_S/rgb_vga.mov").unlink()
    data = run("eyediap")
    assert data.columns["gaze_state"].tolist() == [""] * 4
    assert data.skipped == {"video is missing, unreadable or too short": 4}
    assert "2 of 2 recordings have no gaze_state.txt" in data.notes[1]


def test_eyediap_refuses_a_calibration_that_misses_the_eyes(raw, run):
    formats.write_eyediap(raw, [1], count=1)
    edit(raw / "EYEDIAP/Data/1_A_CS_M/rgb_vga_calibration.txt", lambda lines: [*lines[:-3], "0.05", "0", "1"])
    with pytest.raises(GazelineError, match=r"3D eyes project \d+ px from the 2D ones"):
        run("eyediap")


def test_gaze360_names_its_subsets(raw, run):
    formats.write_gaze360(raw, ["test", "unused", "val"], count=2)
    data = run("gaze360")
    assert data.columns["split"].tolist() == ["test", "test", "val", "val"]
    assert data.columns["face_detected"].tolist() == [1, 0, 1, 0]
    assert data.columns["yaw_deg"][1] == pytest.approx(130)
    assert data.skipped == {"in the authors' unused split": 2}


def test_gaze360_tells_tracks_apart_where_a_recording_spans_splits(raw, run):
    formats.write_gaze360(raw, ["train", "train"], count=2)
    metadata = {key: value for key, value in loadmat(raw / "metadata.mat").items() if key[0] != "_"}
    metadata["split"][0, 1], metadata["person_identity"][0, 1] = 2, 8
    savemat(raw / "metadata.mat", metadata)
    shutil.copytree(raw / "imgs/rec_000/head/000007", raw / "imgs/rec_000/head/000008")
    assert run("gaze360").columns["subject"].tolist() == ["rec_000/000007", "rec_000/000008", "rec_001", "rec_001"]


@pytest.mark.parametrize("case", ["rt-gene", "gazehub rt-gene"])
def test_rt_gene_can_stay_relative_to_the_head(case, raw, run):
    format, write = CASES[case]
    truths = write(raw, count=2)
    data = run(format, head_relative=True)
    assert (data.dataset, data.gaze_frame) == ("rt-gene", "head")
    assert_matches(data, [replace(truth, gaze=truth.gaze_in_head) for truth in truths])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(*[st.floats(-1.2, 1.2)] * 4)
def test_composing_keeps_the_angle_between_eyes_and_head(pitch, yaw, head_pitch, head_yaw):
    gaze, head = vector_from_angles(pitch, yaw), vector_from_angles(head_pitch, head_yaw)
    turned = angle_between_deg(rt_gene.gaze_from_head(gaze, head), head)
    assert turned == pytest.approx(angle_between_deg(gaze, (0, 0, -1)), abs=1e-6)


def test_rt_gene_matches_images_by_index_in_either_folder(raw, run):
    truths = formats.write_rt_gene(raw, ["s001"], count=3)
    home = raw / "s001_glasses/inpainted"
    (home / "face_after_inpainting").mkdir()
    for index in (1, 5):
        shutil.copy(home / f"face/face_{index:06d}_rgb.png", home / f"face_after_inpainting/{index:06d}.png")
    shutil.rmtree(home / "face")
    data = run("rt-gene")
    assert_matches(data, [truths[0], truths[2]])
    assert data.skipped == {"image is missing": 1}


def test_eyes_come_from_the_head_pose_where_no_face_shows(raw, run):
    truths = formats.write_rt_gene(raw, ["s001"], count=2)
    save_image(raw / "s001_glasses/inpainted/face/face_000001_rgb.png", np.zeros((224, 224, 3), np.uint8))
    data = run("rt-gene")
    assert data.columns["eyes_from"].tolist() == ["mean face", "landmarks"]
    # Eye corners follow the gaze, which a head pose cannot know, so the truth is the same head with its eyes at rest.
    at_rest = shoot((6, 15), (6, 15, 8), (30, -25, 600)).normalised("s001")
    assert np.allclose(at_rest.head, truths[0].head)
    assert np.abs(data.eyes_px[0] - at_rest.eyes_px).max() < 6


@pytest.mark.parametrize("key", ["test_specific", "test_person_specific"])
def test_eth_xgaze_keeps_the_order_of_its_split_file(raw, run, key):
    formats.write_eth_xgaze(raw, train=[3], test=[22, 1, 9], count=1)
    (raw / "test_person_specific").mkdir()
    (raw / "test/subject0009.h5").rename(raw / "test_person_specific/subject0009.h5")
    lists = {"test": ["subject0022.h5", "subject0001.h5"], "train": ["subject0003.h5", "subject0004.h5"]}
    (raw / "train_test_split.json").write_text(json.dumps(lists | {key: ["subject0009.h5"]}))
    data = run("eth-xgaze")
    assert data.columns["subject"].tolist() == ["subject0003", "subject0022", "subject0001", "subject0009"]
    assert data.columns["split"].tolist() == ["train", "test", "test", "test_specific"]
    assert data.labelled.tolist() == [True, False, False, False]
    assert data.skipped == {"file of a train person is missing": 1}


def test_columbia_keeps_the_true_head_yaw_in_our_sign(raw, run):
    formats.write_columbia(raw, ["0001"])
    data = run("columbia")
    assert data.columns["true_head_yaw_deg"].tolist() == [15, 15, -15, -15]
    assert (data.columns["true_head_yaw_deg"] * data.columns["head_yaw_deg"] > 0).all()


def change_column(lines, column, change):
    at = lines[0].split().index(column)
    rows = [line.split() for line in lines[1:]]
    return [lines[0], *(" ".join([*row[:at], change(row[at]), *row[at + 1 :]]) for row in rows)]


def swap(pair):
    return ",".join(pair.split(",")[::-1])


def test_gazehub_checks_the_order_of_angles_against_the_vectors(raw, run):
    truths = write_gazehub(raw, "eyediap", count=2)
    edit(raw / "Label/p9.label", lambda lines: change_column(change_column(lines, "2DGaze", swap), "2DHead", swap))
    data = run("gazehub")
    assert_matches(data, truths)
    assert (data.dataset, data.columns["frame"][:2].tolist(), data.columns["target"][0]) == ("eyediap", [0, 15], "CS")
    edit(raw / "Label/p9.label", lambda lines: change_column(lines, "2DGaze", lambda pair: "0.9,0.9"))
    with pytest.raises(GazelineError, match=r"p9\.label: the 2D gaze disagrees"):
        run("gazehub")


def test_gazehub_refuses_labels_that_are_points_on_a_screen(raw, run):
    header = "Face Left Right Grid Origin whicheye 2DPoint HeadRot HeadTrans ratio"
    save_lines(raw / "Label/p00.label", [header, "p00/face/1.jpg l r g day01/1.jpg left 4,5 0,0,0 0,0,6 1,1"])
    with pytest.raises(GazelineError, match=r"p00\.label: holds points on a screen"):
        run("gazehub")


def test_gazehub_says_when_rt_genes_faces_show_the_tracker(raw, run):
    write_gazehub(raw, "rt-gene", count=1)
    assert "4 faces are RT-GENE's originals, which show the worn eye tracker" in run("gazehub").notes[-1]


def test_gazehub_reads_no_sample_twice(raw, run):
    truths = write_gazehub(raw, "eth-xgaze", count=2)
    lines = (raw / "Label/train.label").read_text().splitlines()
    save_lines(raw / "Label/trainYP.label", change_column(change_column(lines, "gaze", swap), "head", swap))
    save_lines(raw / "ClusterLabel/Cluster0.label", lines)
    assert_matches(run("gazehub"), truths)
    (raw / "Label/train.label").unlink()
    data = run("gazehub")
    assert_matches(data, truths)
    assert data.columns["split"].tolist() == ["test", "test", "train", "train"]


def test_gazehub_can_keep_scaled_gaze_and_sees_a_mirrored_head_label(raw, run):
    truths = write_gazehub(raw, "mpiifacegaze", count=2)

    def mirror_last_head(lines):
        negated = change_column(lines, "2DHead", lambda pair: pair[1:] if pair[0] == "-" else f"-{pair}")
        return [*lines[:2], negated[2]]

    edit(raw / "Label/p00.label", mirror_last_head)
    data = run("gazehub", scaled=True)
    assert data.normalization.scaled
    assert data.columns["mirrored"].tolist() == [0, 1] * 3
    assert_matches(data, [replace(truth, gaze=truth.gaze * [1, 1, truth.zoom]) for truth in truths])


@pytest.mark.parametrize("format", sorted(LABELLED))
def test_a_wrong_folder_says_what_was_expected(format, raw, run):
    save_lines(raw / "readme.txt", ["nothing"])
    with pytest.raises(GazelineError, match="räw: expected"):
        run(format)


@pytest.mark.parametrize("content", [b"", b"\xff\xfe<html>" * 40], ids=["empty", "garbage"])
@pytest.mark.parametrize(
    ("format", "file"),
    [
        ("mpiifacegaze", "MPIIFaceGaze/p01/Calibration/Camera.mat"),
        ("mpiifacegaze-normalized", "MPIIFaceGaze_normalizad/p01.mat"),
        ("eyediap", "EYEDIAP/Data/9_A_CS_M/rgb_vga_calibration.txt"),
        ("eyediap", "EYEDIAP/Data/9_A_CS_M/head_pose.txt"),
        ("gaze360", "metadata.mat"),
        ("rt-gene", "s003_glasses/label_combined.txt"),
        ("eth-xgaze", "train_test_split.json"),
        ("eth-xgaze", "train/subject0000.h5"),
        ("gazehub", "Label/p01.label"),
    ],
)
def test_a_damaged_label_file_is_named_in_one_line(format, file, content, raw, run):
    formats.WRITERS[format](raw, count=1)
    (raw / file).write_bytes(content)
    with pytest.raises(GazelineError, match=file.rsplit("/")[-1]) as caught:
        run(format)
    assert "\n" not in str(caught.value)


def test_two_copies_of_a_data_set_are_refused(raw, run):
    for copy in ("a", "b"):
        formats.write_rt_gene(raw / copy, ["s001"], count=1)
    with pytest.raises(GazelineError, match="more than one data set"):
        run("rt-gene")
