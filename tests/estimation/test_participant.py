"""The rule, on made-up faces: (id, place, who they look like[, status]), ten frames a second."""

from dataclasses import replace

import numpy as np
import pytest

from gazeline.calibration.correction import Correction
from gazeline.calibration.stored import Calibration, Setup
from gazeline.estimation.participant import Seating
from gazeline.estimation.people import seat_distance
from gazeline.estimation.result import Gazes
from gazeline.faces.signature import SIGNATURE_LENGTH
from gazeline.geometry.camera import Camera

SEAT, LEANING_IN, BESIDE, WALL = (0, 0, 600), (0, 0, 250), (420, 0, 650), (500, -200, 1800)
ANNA, BEN, CARA = np.eye(SIGNATURE_LENGTH)[:3]
UNTOLD = np.full(SIGNATURE_LENGTH, np.nan)


def like(person, unlikeness):
    return (1 - unlikeness) * person + np.sqrt(1 - (1 - unlikeness) ** 2) * np.eye(SIGNATURE_LENGTH)[-1]


def calibration(signature=ANNA, seat=SEAT):
    signature = None if signature is None else tuple(signature)
    return Calibration(None, Correction(), seat, Setup("m", Camera.guess(640, 480)), None, signature=signature)


def frame(faces, sway_mm):
    if not faces:
        return Gazes.of()
    ids, places, signatures, statuses = zip(*((*face, "ok")[:4] for face in faces), strict=True)
    origins = [np.add(place, (0 if place == WALL else sway_mm, 0, 0)) for place in places]
    return Gazes.of(face_id=ids, origin_cam_mm=origins, signature=signatures, status=statuses)


def chosen(*spells, live, calibrated=None):
    """The participant's id at the end of each spell of (seconds, face, face...)."""
    seating, ends = Seating(calibrated), []
    for seconds, *faces in spells:
        for step in range(round(10 * seconds)):
            gazes = frame(faces, 10 * np.sin(step))
            (seating.follow if live else seating.roster.add)(gazes, 0.1)
        ends.append(seating.mark(gazes))
    if not live:
        seating.decide()
        ends = map(seating.mark, ends)
    return [next(iter(gazes.face_id[gazes.is_participant].tolist()), None) for gazes in ends]


both_ways = pytest.mark.parametrize("live", [False, True], ids=["file", "live"])


def test_the_seat_holds_its_owner_but_not_a_neighbour():
    places = (100, 70, 700), (0, 0, 450), (400, 40, 600), (0, -100, 1100)
    assert [seat_distance(place, (0, 40, 600)) <= 1 for place in places] == [True, True, False, False]


@both_ways
def test_someone_half_out_of_frame_who_came_first_gives_way(live):
    man = (0, (300, -150, 500), UNTOLD, "eyes_hidden")
    assert chosen((0.2, man), (0.3, man, (1, SEAT, ANNA)), live=live) == [0 if live else None, 1]


@both_ways
def test_a_poster_gives_way_and_does_not_get_the_empty_seat(live):
    poster = (0, WALL, BEN)
    assert chosen((40, poster), (12, poster, (1, SEAT, ANNA)), (40, poster), live=live)[1:] == [1, None]


@both_ways
def test_leaning_in_or_sitting_down_beside_takes_nothing_over(live):
    anna = (0, SEAT, ANNA)
    spells = (15, anna), (4, anna, (1, LEANING_IN, BEN)), (15, anna, (2, BESIDE, CARA))
    assert chosen(*spells, live=live) == [0, 0, 0]


@both_ways
@pytest.mark.parametrize("calibrated", [None, calibration(), calibration(None)], ids=["plain", "signed", "unsigned"])
def test_neither_a_bystander_nor_a_stranger_gets_the_seat_and_the_participant_returns(live, calibrated):
    spells = (12, (0, SEAT, ANNA), (1, BESIDE, BEN)), (9,), (4, (2, SEAT, BEN)), (4, (3, SEAT, CARA))
    back = (0.1, (4, SEAT, like(ANNA, 0.5)))
    assert chosen(*spells, back, live=live, calibrated=calibrated) == [0, None, None, None, 4]


def test_live_a_long_empty_seat_goes_to_a_bystander_until_its_owner_is_back():
    ben = (1, SEAT, BEN)
    spells = (12, (0, SEAT, ANNA), (1, BESIDE, BEN)), (20, ben), (15, ben), (0.1, (2, SEAT, ANNA))
    assert chosen(*spells, live=True) == [0, None, 1, 2]
    assert chosen(*spells, live=True, calibrated=calibration(None)) == [0, None, None, 2]


@both_ways
def test_a_face_that_cannot_be_told_by_its_signature_goes_by_its_place(live):
    assert chosen((12, (0, SEAT, UNTOLD)), (2, (1, BESIDE, UNTOLD)), (1, (2, SEAT, UNTOLD)), live=live) == [0, None, 2]


@both_ways
def test_a_calibration_prefers_its_owner_to_whoever_sat_longer(live):
    spells = (30, (0, SEAT, like(ANNA, 0.6))), (1, (1, SEAT, 0.8 * ANNA - 0.6 * like(ANNA, 1)))
    assert chosen(*spells, live=live, calibrated=calibration()) == [0 if live else None, 1]


@pytest.mark.parametrize(
    ("face", "applied", "doubt"),
    [
        ((0, SEAT, like(ANNA, 0.5)), True, None),
        ((0, (0, 0, 1100), like(ANNA, 0.3)), True, None),
        ((0, SEAT, like(ANNA, 0.6)), True, "check that it is theirs"),
        ((0, SEAT, like(ANNA, 0.7)), False, "plainly someone else's"),
        ((0, BESIDE, UNTOLD), False, "nobody sits where"),
    ],
)
def test_on_another_day_only_a_plain_stranger_is_refused(face, applied, doubt):
    seating = Seating(calibration())
    seating.follow(frame([face], 0), 0.1)
    assert bool(seating.calibrations) == applied
    assert doubt in seating.doubt() if doubt else seating.doubt() is None


def test_companions_keep_their_own_calibrations():
    anna, ben = calibration(), calibration(BEN, BESIDE)
    seating = Seating(replace(anna, companions=(ben,)))
    seating.follow(frame([(0, BESIDE, BEN), (1, SEAT, ANNA), (2, WALL, CARA)], 0), 0.1)
    assert {person: owner.seat_cam_mm for person, owner in seating.calibrations.items()} == {0: BESIDE, 1: SEAT}


def test_a_crowd_that_passes_neither_piles_up_nor_displaces_the_participant():
    seating, crowd = Seating(), np.random.default_rng(0).normal(size=(200, SIGNATURE_LENGTH))
    for face_id, other in enumerate(crowd, 1):
        seating.follow(frame([(0, SEAT, ANNA), (face_id, BESIDE, other / np.linalg.norm(other))], 0), 0.1)
    assert len(seating.roster.people) < 70 and seating.seated[0].number == 0


@both_ways
def test_a_series_of_short_tracks_that_drift_is_one_person(live):
    spells = [(0.1, (face_id, SEAT, like(ANNA, 0.01 * face_id))) for face_id in range(9)]
    assert chosen(*spells, live=live) == list(range(9))
