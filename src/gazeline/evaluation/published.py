"""The two papers' published errors, and when a run may be set beside them."""

from dataclasses import dataclass

_THESIS = "ARes-gaze thesis, table"
_CADSE = "CADSE paper, table"
_SUBSET_UNKNOWN = "; the paper does not say which subset of Gaze360 it used"


@dataclass(frozen=True)
class Published:
    """`model` is our name for the paper's. `trained_on` is the training set's protocol, if it is another data set."""

    model: str
    protocol: str
    error_deg: float
    source: str
    trained_on: str | None = None


# Errors on MPIIFaceGaze and EYEDIAP.
_THESIS_ERRORS = {
    "resnet14-eyes-sei": (5.40, 7.27, "5.2"),
    "resnet14-eyes-dp-sw": (5.54, 7.42, "5.2"),
    "resnet14-eyes-dp-tb": (5.45, 7.36, "5.2"),
    "ares14-eyes": (5.33, 6.02, "5.3"),
    "resnet14-face": (4.71, 7.42, "5.3"),
    "ares14-face": (4.46, 6.10, "5.3"),
    "ares-gaze-baseline": (4.46, 6.09, "5.3"),
    "ares-gaze-face-attention": (4.42, 5.81, "5.3"),
    "ares-gaze-eye-attention": (4.52, 5.84, "5.3"),
    "ares-gaze-2-heads": (4.93, 5.98, "5.4"),
    "ares-gaze-4-heads": (4.36, 5.99, "5.4"),
    "ares-gaze": (4.19, 5.58, "5.3"),
}
_CADSE_PROTOCOLS = ("eyediap-four-fold", "gaze360-face", "mpiifacegaze", "rt-gene")
_CADSE_ERRORS = {
    "cadse": (5.25, 10.70, 4.04, 7.00),
    "cadse-no-conv-projection": (5.62, 12.57, 4.76, 8.12),
    "cadse-no-deconv": (6.73, 14.80, 4.99, 9.21),
}
_CADSE_CROSS_ERRORS = {
    ("resnet50", "eyediap-four-fold"): (None, 33.7, 15.7, 15.6),
    ("cadse", "eyediap-four-fold"): (None, 24.6, 12.9, 12.3),
    ("resnet50", "gaze360-face"): (11.3, None, 10.0, 26.6),
    ("cadse", "gaze360-face"): (7.10, None, 8.31, 17.7),
}
# The people and samples that the papers tested; 0 where the number is not known.
_TESTED = {
    "mpiifacegaze": (15, 45_000),
    "eyediap-one-out": (14, 44_000),
    "eyediap-four-fold": (14, 14 * 1181),
    "rt-gene": (13, 0),
    "gaze360-face": (0, 16_031),
}
_MISSING_SHARE = 0.05


def _cadse(model: str, errors: tuple[float | None, ...], table: int, trained_on: str | None = None) -> list[Published]:
    return [
        Published(
            model,
            protocol,
            error,
            f"{_CADSE} {table}{_SUBSET_UNKNOWN * ('gaze360-face' in (protocol, trained_on))}",
            trained_on,
        )
        for protocol, error in zip(_CADSE_PROTOCOLS, errors, strict=True)
        if error is not None
    ]


PUBLISHED = (
    *(
        Published(model, protocol, error, f"{_THESIS} {table}")
        for model, (mpii, eyediap, table) in _THESIS_ERRORS.items()
        for protocol, error in (("mpiifacegaze", mpii), ("eyediap-one-out", eyediap))
    ),
    *(figure for model, errors in _CADSE_ERRORS.items() for figure in _cadse(model, errors, 3)),
    *(figure for (model, on), errors in _CADSE_CROSS_ERRORS.items() for figure in _cadse(model, errors, 2, on)),
)


def published_figures(protocol: str | None, trained_on: str | None) -> list[Published]:
    """Every model's figure under this protocol."""
    return [figure for figure in PUBLISHED if (figure.protocol, figure.trained_on) == (protocol, trained_on)]


def departure(figure: Published, people: int, samples: int, gaze_frame: str) -> str | None:
    """How a test on this data differs from the published one, if it does."""
    their_people, their_samples = _TESTED[figure.protocol]
    if people < their_people:
        return f"they tested {their_people} people, and this run {people}"
    if samples < (1 - _MISSING_SHARE) * their_samples:
        return f"they tested about {their_samples:,} samples, and this run {samples:,}"
    if figure.protocol == "rt-gene" and not figure.trained_on and gaze_frame != "head":
        return "their gaze is relative to the head, as with prepare --head-relative"
    return None
