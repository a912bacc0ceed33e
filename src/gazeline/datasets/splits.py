"""The column `split`: how it may be spelt, and whom it keeps out of training."""

from collections.abc import Mapping

import numpy as np

TRAIN, VALIDATION, TEST = "train", "val", "test"
UNMARKED, UNUSED = "", "unused"
ROLES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
    **dict.fromkeys(("", "nan"), UNMARKED),
}


def roles(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """Each sample's role. Without the column all are unmarked.

    >>> roles({"subject": np.arange(3), "split": np.array(["Training", "valid", "spare"])}).tolist()
    ['train', 'val', 'unused']
    """
    marks = columns.get("split", np.full(len(columns["subject"]), UNMARKED)).astype(str)
    spellings, spelt = np.unique(marks, return_inverse=True)
    return np.array([ROLES.get(text.casefold(), UNUSED) for text in spellings.tolist()], str)[spelt]


def marked_people(columns: Mapping[str, np.ndarray], role: str) -> set[str]:
    return set(map(str, np.unique(columns["subject"][roles(columns) == role])))


def may_train(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """A mask of the samples that may train or validate: none of a person who has any marked for testing."""
    tester = np.isin(columns["subject"].astype(str), list(marked_people(columns, TEST)))
    return ~tester & (roles(columns) != UNUSED)
