from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazeline.datasets.protocols import Fold, hold_out, k_folds, leave_one_out, split_data
from gazeline.errors import GazelineError, UsageError

groups = st.sets(st.text(min_size=1, max_size=4), min_size=4, max_size=25)


def table(dataset, subject, **columns):
    level = {"pitch_deg": np.zeros(len(subject)), "yaw_deg": np.zeros(len(subject))}
    arrays = level | {name: np.array(values) for name, values in {"subject": subject, **columns}.items()}
    return SimpleNamespace(folder="prepared", dataset=dataset, columns=arrays, skipped={})


@pytest.mark.parametrize("roles", [("a", "a", "b"), ("a", "b", "a"), ("b", "a", "a")])
def test_a_person_cannot_have_two_roles(roles):
    with pytest.raises(GazelineError, match="'a' is in more than one"):
        Fold(*((person,) for person in roles))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(groups, st.integers(2, 4))
def test_everyone_is_tested_once_and_has_one_role_in_each_fold(people, count):
    for folds in (k_folds(people, count), leave_one_out(people)):
        assert sorted(person for fold in folds for person in fold.test) == sorted(people)
        assert max(len(fold.test) for fold in folds) - min(len(fold.test) for fold in folds) <= 1
        for fold in folds:
            assert sorted(fold.train + fold.validation + fold.test) == sorted(people)
            assert fold.train and fold.validation


def test_folds_do_not_depend_on_the_order_of_the_samples():
    people = [f"p{number}" for number in range(20)]
    assert k_folds(people, 4) == k_folds(people[::-1] * 2, 4)


def test_k_fold_makes_five_folds_unless_the_people_are_fewer():
    assert [len(split_data(table("csv", list(people)), "k-fold").folds) for people in ("abcdefg", "abc")] == [5, 3]


def test_a_tenth_of_the_training_people_validate():
    fold = hold_out(map(str, range(40)), test=tuple(map(str, range(10))))
    assert (len(fold.train), len(fold.validation)) == (27, 3)


def eyediap():
    people = [number for number in range(1, 17) if number not in (12, 13)]
    rows = [(f"p{person}", frame, "CS", "OK") for person in people for frame in range(30)]
    rows += [("p1", 30, "CS", "BK"), ("p1", 35, "CS", "NL"), ("p1", 40, "DS", ""), ("p1", 45, "FT", "OK")]
    rows += [("p12", 0, "FT", "OK")]
    subject, frame, target, state = zip(*rows, strict=True)
    return table("eyediap", subject, frame=frame, target=target, gaze_state=state)


def test_the_thesis_takes_every_fifth_valid_screen_frame_of_eyediap():
    data = eyediap()
    split = split_data(data, "eyediap-one-out")
    assert len(split.folds) == 14
    assert data.columns["frame"][split.rows(["p1"])].tolist() == [0, 5, 10, 15, 20, 25, 40]


def test_eyediaps_four_folds_take_every_fifteenth_frame_whatever_its_state():
    data = eyediap()
    split = split_data(data, "eyediap-four-fold")
    assert [" ".join(fold.test) for fold in split.folds] == ["p2 p6 p9", "p1 p4 p15", "p5 p7 p11 p16", "p3 p8 p10 p14"]
    assert data.columns["frame"][split.rows(["p1"])].tolist() == [0, 15, 30]
    data.skipped["blinking"] = 1
    with pytest.raises(GazelineError, match="--keep-blinks"):
        split_data(data, "eyediap-four-fold")


def test_eyediaps_four_folds_keep_each_persons_first_1181_rows():
    data = table("eyediap", ["9"] * 1200 + ["15"], frame=np.arange(1201) * 15, target=["DS"] * 1201)
    split = split_data(data, "eyediap-four-fold")
    assert split.rows(["9", "15"]).tolist() == [*range(1181), 1200]


def test_rt_gene_has_three_folds_and_fixed_validation_people():
    folds = split_data(table("rt-gene", [f"s{number:03d}" for number in range(17)]), "rt-gene").folds
    tested = [" ".join(fold.test) for fold in folds]
    assert tested == ["s001 s002 s008 s010", "s003 s004 s007 s009", "s005 s006 s011 s012 s013"]
    assert {fold.validation for fold in folds} == {("s014", "s015", "s016")}
    assert set(folds[0].train) == set(folds[1].test + folds[2].test)


@pytest.mark.parametrize(
    ("subset", "rows"), [("all", [2, 3, 4, 5]), ("front-180", [2, 3, 4]), ("front-facing", [2]), ("face", [2, 4])]
)
def test_gaze360s_subsets(subset, rows):
    data = table(
        "gaze360",
        list("abccccc"),
        split=["train", "val", "test", "test", "test", "test", "unused"],
        pitch_deg=[0, 0, 10, 15, 0, 0, 0],
        yaw_deg=[0, 0, -15, 15, 89, -91, 0],
        face_detected=[1, 1, 1, 0, 1, 0, 1],
    )
    split = split_data(data, f"gaze360-{subset}")
    assert split.folds == (Fold(("a",), ("b",), ("c",)),)
    assert split.rows(split.test_people).tolist() == rows


def test_only_eth_xgaze_tests_people_without_labels():
    data = table("eth-xgaze", list("abdcdce"), split=["train"] * 2 + ["test"] * 4 + ["test_specific"])
    data.columns["yaw_deg"][2:] = np.nan
    split = split_data(data, "eth-xgaze")
    assert sorted(split.folds[0].train + split.folds[0].validation) == ["a", "b"]
    assert split.rows(split.test_people).tolist() == [2, 3, 4, 5]
    assert split_data(data, "leave-one-out").test_people == ("a", "b")


def test_a_users_split_may_be_in_any_case_but_may_not_share_people():
    data = table("csv", list("abc"), split=["Train", "VALIDATION", "test"])
    assert split_data(data, "split").folds == (Fold(("a",), ("b",), ("c",)),)
    with pytest.raises(GazelineError, match="prepared: subject 'a' is in more than one"):
        split_data(table("csv", list("aba"), split=["train", "val", "test"]), "split")


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        (("kfold",), UsageError, "choose k-fold"),
        (("rt-gene",), UsageError, "holds csv"),
        (("k-fold", 4), UsageError, "4 folds of 3 people"),
        (("leave-one-out", 2), UsageError, "fixes its own folds"),
        (("split",), GazelineError, "needs the column 'split'"),
    ],
)
def test_a_protocol_that_does_not_fit_says_why(arguments, kind, message):
    with pytest.raises(kind, match=message):
        split_data(table("csv", list("abc")), *arguments)
