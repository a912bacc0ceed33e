import numpy as np

from gazeline.estimation.participant import Participant

SEAT, NEARER, FAR_OFF = (0, 0, 600), (50, 0, 450), (900, 0, 2000)


def follow(*frames):
    """The chosen id in each frame of {id: origin}, a second apart."""
    participant, chosen = Participant(), []
    for time_s, faces in enumerate(frames):
        at = participant.choose(list(faces), np.array(list(faces.values()), float), time_s, None)
        chosen.append(None if at is None else list(faces)[at])
    return chosen


def test_the_nearest_is_chosen_and_kept_when_someone_comes_nearer():
    assert follow({}, {0: FAR_OFF, 1: SEAT}, {1: SEAT, 2: NEARER}) == [None, 1, 1]


def test_a_bystander_never_takes_over():
    assert follow({0: SEAT, 1: FAR_OFF}, *[{1: SEAT}] * 6, {0: SEAT, 1: NEARER}) == [0, *[None] * 6, 0]


def test_a_new_id_is_adopted_at_once_in_the_seat_and_elsewhere_only_if_it_stays():
    assert follow({0: SEAT}, {}, {1: FAR_OFF, 2: SEAT}) == [0, None, 2]
    assert follow({0: SEAT}, *[{1: FAR_OFF}] * 4) == [0, None, None, None, 1]
