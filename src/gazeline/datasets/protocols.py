"""Evaluation protocols as data: which samples count, and who trains, validates and tests in each fold."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial

import numpy as np

from gazeline.datasets.splits import TEST, TRAIN, VALIDATION, may_train, roles
from gazeline.datasets.store import PreparedData
from gazeline.errors import GazelineError, UsageError

Columns = Mapping[str, np.ndarray]
People = tuple[str, ...]

DEFAULT_FOLD_COUNT = 5
VALIDATION_SHARE = 0.1

# GazeHub's clusters, each participant cut to the length of the shortest.
_EYEDIAP_FOLDS = ((9, 6, 2), (15, 1, 4), (7, 16, 5, 11), (14, 10, 8, 3))
_EYEDIAP_ROWS_PER_PERSON = 1181
_RT_GENE_FOLDS = ((1, 2, 8, 10), (3, 4, 7, 9), (5, 6, 11, 12, 13))
_RT_GENE_VALIDATION = (14, 15, 16)


@dataclass(frozen=True)
class Fold:
    """People by role. Nobody can have two roles."""

    train: People
    validation: People
    test: People

    def __post_init__(self) -> None:
        train, validation, test = set(self.train), set(self.validation), set(self.test)
        if shared := sorted(train & validation | train & test | validation & test):
            raise GazelineError(f"subject '{shared[0]}' is in more than one of training, validation and test")


def hold_out(people: Iterable[str], test: People = (), seed: int = 0, share: float = VALIDATION_SHARE) -> Fold:
    """Train on everyone but `test` and a seeded share of the others, at least one person, who validate."""
    # Salted with the test people, so that the same person does not validate every fold.
    others = _shuffled(set(people) - set(test), f"{seed}{test}")
    count = max(1, round(share * len(others)))
    return Fold(_in_order(others[count:]), _in_order(others[:count]), _in_order(test))


def leave_one_out(people: Iterable[str]) -> list[Fold]:
    everyone = _in_order(people)
    return [hold_out(everyone, (person,)) for person in everyone]


def k_folds(people: Iterable[str], count: int) -> list[Fold]:
    """Every person is tested once, in one of `count` folds whose sizes differ by at most one.

    >>> [len(fold.test) for fold in k_folds("abcdefg", 3)]
    [3, 2, 2]
    """
    everyone = _shuffled(people, "folds")
    if not 2 <= count <= len(everyone):
        raise UsageError(f"cannot make {count} folds of {len(everyone)} people: choose from 2 to their number")
    return [hold_out(everyone, _in_order(everyone[start::count])) for start in range(count)]


def rows_of(columns: Columns, people: Iterable[str]) -> np.ndarray:
    return np.flatnonzero(np.isin(_text(columns, "subject"), list(people)))


def _labelled(columns: Columns) -> np.ndarray:
    return np.isfinite(_numbers(columns, "pitch_deg") + _numbers(columns, "yaw_deg"))


@dataclass(frozen=True)
class Protocol:
    """`keep` says which samples count; `split` gets their columns and the number of folds asked for.

    `dataset` is the one that it is defined on; None means any.
    """

    summary: str
    split: Callable[[Columns, int | None], list[Fold]]
    keep: Callable[[Columns], np.ndarray] = _labelled
    dataset: str | None = None


@dataclass(frozen=True, eq=False)
class Split:
    """A protocol applied to one prepared data set."""

    folds: tuple[Fold, ...]
    subjects: np.ndarray
    kept: np.ndarray

    def rows(self, people: Iterable[str]) -> np.ndarray:
        return np.flatnonzero(self.kept & np.isin(self.subjects, list(people)))

    @property
    def test_people(self) -> People:
        return tuple(person for fold in self.folds for person in fold.test)


def split_data(data: PreparedData, protocol: str, fold_count: int | None = None) -> Split:
    """The folds follow from the data alone, so that runs with any recipe or seed can be compared person by person."""
    chosen = find_protocol(protocol)
    if fold_count is not None and protocol != "k-fold":
        raise UsageError(f"the protocol {protocol} fixes its own folds; only k-fold takes a number of them")
    if chosen.dataset not in (None, data.dataset):
        raise UsageError(f"{data.folder}: holds {data.dataset}, but the protocol {protocol} is for {chosen.dataset}")
    if protocol == "eyediap-four-fold" and "blinking" in data.skipped:
        raise GazelineError(f"{data.folder}: {protocol} counts blinks too; prepare the data with --keep-blinks")
    try:
        kept = chosen.keep(data.columns)
        if not kept.any():
            raise GazelineError(f"no sample belongs to the protocol {protocol} ({chosen.summary})")
        counted = {name: values[kept] for name, values in data.columns.items()}
        folds = chosen.split(counted, fold_count)
    except GazelineError as error:
        raise type(error)(f"{data.folder}: {error}") from error
    return Split(tuple(folds), data.columns["subject"], kept)


def rows_to_test(data: PreparedData, protocol: str | None) -> np.ndarray:
    """The samples that any fold of the protocol tests; without one, all that have labels."""
    rows = np.flatnonzero(data.labelled)
    if protocol is not None:
        split = split_data(data, protocol)
        rows = split.rows(split.test_people)
    if not len(rows):
        raise GazelineError(
            f"{data.folder}: no sample {f'is tested by {protocol}' if protocol else 'has a gaze label'}"
        )
    return rows


def usual_protocol(data: PreparedData) -> str:
    """The data set's own protocol, or k-fold if it has none."""
    own = [name for name, protocol in PROTOCOLS.items() if data.dataset == protocol.dataset]
    if len(own) > 1:
        raise UsageError(f"{data.folder}: {data.dataset} has several protocols; choose one of {', '.join(own)}")
    return own[0] if own else "k-fold"


def find_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        choices = get_close_matches(name, PROTOCOLS) or PROTOCOLS
        raise UsageError(f"unknown protocol '{name}': choose {', '.join(choices)}")
    return PROTOCOLS[name]


def _people(columns: Columns, *splits: str) -> People:
    subjects = _text(columns, "subject")
    return _in_order((subjects[_in_splits(columns, splits)] if splits else subjects).tolist())


def _in_splits(columns: Columns, splits: Sequence[str]) -> np.ndarray:
    _column(columns, "split")
    return np.isin(roles(columns), splits)


def _split_k_fold(columns: Columns, count: int | None) -> list[Fold]:
    people = _people(columns)
    if len(people) < 2:
        raise GazelineError("all samples are of one person, and folds need several")
    return k_folds(people, min(DEFAULT_FOLD_COUNT, len(people)) if count is None else count)


def _split_leave_one_out(columns: Columns, count: int | None) -> list[Fold]:
    return leave_one_out(_people(columns))


def _split_as_marked(columns: Columns, count: int | None) -> list[Fold]:
    train, test = _people(columns, TRAIN), _people(columns, TEST)
    fold = Fold(train, _people(columns, VALIDATION), test)
    return [fold if fold.validation else hold_out(train, test)]


def _split_eyediap(columns: Columns, count: int | None) -> list[Fold]:
    groups = [_numbered(columns, numbers) for numbers in _EYEDIAP_FOLDS]
    return [hold_out(sum(groups, ()), test) for test in groups]


def _split_rt_gene(columns: Columns, count: int | None) -> list[Fold]:
    groups = [_numbered(columns, numbers) for numbers in _RT_GENE_FOLDS]
    everyone, validation = set(sum(groups, ())), _numbered(columns, _RT_GENE_VALIDATION)
    return [Fold(_in_order(everyone - set(test)), validation, test) for test in groups]


def _numbered(columns: Columns, numbers: Sequence[int]) -> People:
    """Releases spell one participant 6, p6 or s006."""
    return tuple(person for person in _people(columns) if any(int(n) in numbers for n in re.findall(r"\d+", person)))


def _eyediap_screen(columns: Columns, every: int) -> np.ndarray:
    on_screen = np.isin(_text(columns, "target"), ("CS", "DS"))
    return _labelled(columns) & on_screen & (_numbers(columns, "frame") % every == 0)


def _keep_eyediap_valid(columns: Columns) -> np.ndarray:
    return _eyediap_screen(columns, 5) & np.isin(_text(columns, "gaze_state"), ("OK", "", "nan"))


def _keep_eyediap_equal(columns: Columns) -> np.ndarray:
    kept = _eyediap_screen(columns, 15)
    for person in _people(columns):
        rows = rows_of(columns, [person])
        kept[rows[kept[rows]][_EYEDIAP_ROWS_PER_PERSON:]] = False
    return kept


def _keep_trainable(columns: Columns) -> np.ndarray:
    """These folds train on everyone in turn, which people marked for testing never do."""
    return _labelled(columns) & may_train(columns)


def _keep_marked(columns: Columns) -> np.ndarray:
    return _labelled(columns) & _in_splits(columns, (TRAIN, VALIDATION, TEST))


def _keep_within(columns: Columns, limit_deg: float) -> np.ndarray:
    toward_camera = np.cos(np.radians(_numbers(columns, "pitch_deg"))) * np.cos(
        np.radians(_numbers(columns, "yaw_deg"))
    )
    return _keep_marked(columns) & (toward_camera > np.cos(np.radians(limit_deg)))


def _keep_detected(columns: Columns) -> np.ndarray:
    return _keep_marked(columns) & (_numbers(columns, "face_detected") == 1)


def _keep_unlabelled_test(columns: Columns) -> np.ndarray:
    return _keep_marked(columns) | _in_splits(columns, (TEST,))


def _column(columns: Columns, name: str) -> np.ndarray:
    if name not in columns:
        raise GazelineError(f"this protocol needs the column '{name}', which samples.csv lacks")
    return np.asarray(columns[name])


def _text(columns: Columns, name: str) -> np.ndarray:
    return _column(columns, name).astype(str, copy=False)


def _numbers(columns: Columns, name: str) -> np.ndarray:
    return _column(columns, name).astype(float, copy=False)


def _in_order(people: Iterable[str]) -> People:
    """Each once, with p2 before p10."""
    return tuple(sorted(map(str, set(people)), key=lambda name: (len(name), name)))


def _shuffled(people: Iterable[str], salt: str) -> list[str]:
    """An order that no library version or platform changes, so that cluster jobs agree on the folds."""
    return sorted(_in_order(people), key=lambda name: hashlib.sha256(f"{salt}:{name}".encode()).digest())


_gaze360 = partial(Protocol, split=_split_as_marked, dataset="gaze360")

PROTOCOLS: dict[str, Protocol] = {
    "k-fold": Protocol("folds of people", _split_k_fold, _keep_trainable),
    "leave-one-out": Protocol("one person out in turn", _split_leave_one_out, _keep_trainable),
    "split": Protocol("the column split: train, val and test", _split_as_marked, _keep_marked),
    "mpiifacegaze": Protocol("one person out in turn", _split_leave_one_out, dataset="mpiifacegaze"),
    "eyediap-one-out": Protocol(
        "screen targets, every fifth frame where valid, one person out in turn",
        _split_leave_one_out,
        _keep_eyediap_valid,
        "eyediap",
    ),
    "eyediap-four-fold": Protocol(
        "screen targets, every fifteenth frame, GazeHub's four folds",
        _split_eyediap,
        _keep_eyediap_equal,
        "eyediap",
    ),
    "rt-gene": Protocol("the authors' three folds", _split_rt_gene, dataset="rt-gene"),
    "gaze360-all": _gaze360("the authors' split, all 360°", keep=_keep_marked),
    "gaze360-front-180": _gaze360("the authors' split, gaze within 90°", keep=partial(_keep_within, limit_deg=90)),
    "gaze360-front-facing": _gaze360("the authors' split, gaze within 20°", keep=partial(_keep_within, limit_deg=20)),
    "gaze360-face": _gaze360("the authors' split, detectable faces", keep=_keep_detected),
    "eth-xgaze": Protocol(
        "the authors' split, tested by submission file", _split_as_marked, _keep_unlabelled_test, "eth-xgaze"
    ),
}
