"""Whom a model has learnt from: by name where names can be trusted, and else by their pictures. Needs no torch."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from gazeline.datasets.store import PreparedData
from gazeline.models.spec import ModelSpec, StoredModel, person_digest
from gazeline.training.samples import Samples

# Their people have one number each, in whichever format they come.
_PUBLISHED = ("mpiifacegaze", "eyediap", "gaze360", "rt-gene", "eth-xgaze", "columbia")
_OWN = ("csv", "synthetic")
# Any study may have a p1, or a table without names.
_ANYONES_NAME = re.compile(r"\D*\d+|unknown|.", re.IGNORECASE)
# The people with the most samples share these pictures. The others are a crowd, of whose pictures a sample is kept.
_WELL_KNOWN, _REMEMBERED = 256, 2048
_CROWD, _CROWD_PICTURES = "crowd", 512
_LOOKED_AT = 1024  # pictures of one test person
_HASH_WORDS = 4  # of 64 bits
# Of 256. In 9,000 real photos no two people came within 35, while most photos stay within 30 when shrunk and saved.
_SAME_PICTURE_BITS = 30
_FACES_AT_ONCE = 128


class Recognised(NamedTuple):
    """`unknown` people share only a name such as p1, or a folder, with someone whom the model has seen."""

    seen: set[str]
    unknown: set[str]

    def doubt(self, model: object) -> list[str]:
        if not self.unknown:
            return []
        return [
            f"It is unknown whether {model} has seen {len(self.unknown)} of these people, such as "
            f"'{min(self.unknown)}': it knows none of their pictures, and such names prove nothing. "
            "They count as unseen."
        ]


def remembering(spec: ModelSpec, parts: Sequence[Samples]) -> ModelSpec:
    """The spec of a model that has also learnt from these samples. It grows by 16 bytes a person, and under 0.2 MB."""
    people = [(part.data, person, rows) for part in parts for person, rows in _by_person(part.data, part.rows).items()]
    people.sort(key=lambda one: (-len(one[2]), person_digest(one[0].dataset, one[1])))
    known, crowd = people[:_WELL_KNOWN], people[_WELL_KNOWN:]
    seen, pictures = set(spec.seen), dict(spec.seen_pictures)

    def add(owner: str, hashes: list[np.ndarray]) -> None:
        if len(joined := np.unique(np.concatenate([_decoded(pictures.get(owner, "")), *hashes]), axis=0)):
            pictures[owner] = joined.tobytes().hex()

    for data, person, rows in known:
        seen |= {digest := person_digest(data.dataset, person), *_portraits(data, rows)}
        add(digest, [picture_hashes(data, _spread(rows, _REMEMBERED // len(known)))])
    for data, person, rows in crowd:
        seen |= _portraits(data, rows) or {person_digest(data.dataset if _is_own(data, person) else _CROWD, person)}
    sample = [crowd[at] for at in _spread(np.arange(len(crowd)), _CROWD_PICTURES)]
    add(_CROWD, [picture_hashes(data, rows[:1]) for data, _, rows in sample])
    return replace(spec, seen=tuple(sorted(seen)), seen_pictures=pictures)


def recognise(model: ModelSpec | StoredModel, data: PreparedData) -> Recognised:
    """Which people of `data` the model trained or validated on."""
    people, digests = _by_person(data, np.arange(len(data))), set(model.seen)
    namesakes = {person: digests.intersection(_spellings(data.dataset, person)) for person in people}
    seen = {
        person
        for person, rows in people.items()
        if _portraits(data, rows) & digests or any(_name_decides(model, data, person, d) for d in namesakes[person])
    }
    in_crowd = {person for person in people if person_digest(_CROWD, person) in digests}
    unknown = in_crowd | {person for person in people if namesakes[person]}

    settled = set().union(*namesakes.values()) if data.dataset in _PUBLISHED else set()
    if remembered := {owner: _decoded(text) for owner, text in model.seen_pictures.items() if owner not in settled}:
        owners = np.repeat(list(remembered), [len(hashes) for hashes in remembered.values()])
        known = np.concatenate(list(remembered.values()))
        alike = {
            person: set(owners[_matched(known, picture_hashes(data, _spread(rows, _LOOKED_AT)))].tolist())
            for person, rows in people.items()
        }
        # Once the very person is found under their name, others who resemble them are not they.
        found = set().union(*(alike[person] & namesakes[person] for person in people))
        seen |= {person for person in people if alike[person] - (found - namesakes[person])}
        # A few of the crowd, found by their pictures, show whether this folder calls its people as training did.
        if sampled := {person for person in people if _CROWD in alike[person]}:
            seen, unknown = (seen | in_crowd, unknown) if sampled & in_crowd else (seen, set(people))
    return Recognised(seen, unknown - seen)


def picture_hashes(data: PreparedData, rows: np.ndarray) -> np.ndarray:
    """(n, 4) uint64 perceptual hashes: the signs of a face's 16×16 coarsest cosine terms. Blank faces have none."""
    signs = []
    for start in range(0, len(rows), _FACES_AT_ONCE):
        for face in data.faces(rows[start : start + _FACES_AT_ONCE]):
            grey = face if data.grey else cv2.cvtColor(face, cv2.COLOR_RGB2GRAY)
            inner = cv2.resize(grey, (48, 48), interpolation=cv2.INTER_AREA)[4:-4, 4:-4].astype(np.float32)
            if inner.std() > 1:
                signs.append(cv2.dct(inner)[:16, :16] > 0)
    return np.packbits(np.array(signs, bool)).view("<u8").reshape(-1, _HASH_WORDS)


def _is_own(data: PreparedData, person: str) -> bool:
    """Whether the name is this person's alone."""
    return data.dataset in _PUBLISHED or not _ANYONES_NAME.fullmatch(person)


def _name_decides(model: ModelSpec | StoredModel, data: PreparedData, person: str, digest: str) -> bool:
    if _is_own(data, person):
        return True
    # Without pictures the name is all there is, and a leak is the worse mistake. But every model that began as a
    # shipped one knows rendered people numbered from 001.
    return digest not in model.seen_pictures and not (
        re.fullmatch(r"\d{3}", person) and digest == person_digest("synthetic", person)
    )


def _spellings(dataset: str, person: str) -> set[str]:
    if dataset not in _PUBLISHED:
        pairs = product({dataset, *_OWN}, {person, person.lower(), person.title()})
        return {person_digest(*pair) for pair in pairs}
    names = {person}
    if number := re.fullmatch(r"[a-z]*(\d+)", person):
        names |= {f"{start}{int(number[1]):0{n}d}" for start in ("", "p", "s", "subject") for n in range(1, 5)}
    return {person_digest(dataset, name) for name in names}


def _portraits(data: PreparedData, rows: np.ndarray) -> set[str]:
    """Renders of one portrait share no picture, so they carry its checksum."""
    marks = np.unique(data.columns["portrait_sha256"][rows]).tolist() if "portrait_sha256" in data.columns else []
    return {person_digest("portrait", mark) for mark in marks if mark}


def _by_person(data: PreparedData, rows: np.ndarray) -> dict[str, np.ndarray]:
    subjects = data.columns["subject"][rows]
    order = np.argsort(subjects, kind="stable")
    names, starts = np.unique(subjects[order], return_index=True)
    return dict(zip(map(str, names), np.split(rows[order], starts)[1:], strict=True))


def _spread(rows: np.ndarray, count: int) -> np.ndarray:
    # At random, since two even strides through one recording may never meet.
    return rows if len(rows) <= count else np.sort(np.random.default_rng(0).choice(rows, count, replace=False))


def _decoded(text: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(text), "<u8").reshape(-1, _HASH_WORDS)


def _matched(known: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """A mask of the known pictures that are among the others."""
    matched, columns = np.zeros(len(known), bool), np.ascontiguousarray(known.T)
    for words in hashes:
        matched |= np.bitwise_count(columns ^ words[:, None]).sum(0, np.int16) <= _SAME_PICTURE_BITS
    return matched
