"""The two papers' published errors, and when a run may be set beside them."""

from dataclasses import dataclass

_THESIS = "ARes-gaze thesis, table"
_CADSE = "CADSE paper, table"
_SUBSET_UNKNOWN = "; the paper does not say which subset of Gaze360 it used"


@dataclass(frozen=True)
class Published:
    """`model` is our name for the paper's, if we build it. `trained_on` is another data set's protocol."""

    model: str
    protocol: str
    error_deg: float
    source: str
    trained_on: str | None = None


# Errors on MPIIFaceGaze and EYEDIAP.
_THESIS_ERRORS: dict[str, tuple[float, float | None, str]] = {
    "resnet14-eyes-sei": (5.40, 7.27, "5.2"),
    "resnet14-eyes-dp-sw": (5.54, 7.42, "5.2"),
    "resnet14-eyes-dp-tb": (5.45, 7.36, "5.2"),
    "ares14-eyes": (5.33, 6.02, "5.3"),
    "resnet14-face": (4.71, 7.42, "5.3"),
    "ares14-face": (4.46, 6.10, "5.3"),
    "ares-gaze-baseline": (4.46, 6.09, "5.3 and 5.5"),
    "ares-gaze-face-attention": (4.42, 5.81, "5.3"),
    "ares-gaze-eye-attention": (4.52, 5.84, "5.3"),
    "ares-gaze-2-heads": (4.93, 5.98, "5.4"),
    "ares-gaze-4-heads": (4.36, 5.99, "5.4"),
    "ares-gaze": (4.19, 5.58, "5.3 and 5.5"),
    "iTracker": (6.2, 8.3, "5.5"),
    "iTracker with AlexNet": (5.6, None, "5.5"),
    "spatial-weights": (4.8, 6.0, "5.5"),
    "RT-GENE, ensemble of 4": (4.3, None, "5.5"),
    "Dilated CNN": (4.5, 5.4, "5.5"),
    "FAR-Net": (4.3, 5.7, "5.5"),
}
_CADSE_PROTOCOLS = ("eyediap-four-fold", "gaze360-face", "mpiifacegaze", "rt-gene")
_CADSE_ERRORS = {
    "cadse": (5.25, 10.70, 4.04, 7.00),
    "cadse-no-conv-projection": (5.62, 12.57, 4.76, 8.12),
    "cadse-no-deconv": (6.73, 14.80, 4.99, 9.21),
}
_CADSE_RIVAL_ERRORS = {
    "spatial-weights": (6.53, 14.99, 4.93, 10.00),  # there called FullFace
    "RT-GENE": (6.02, 12.26, 4.66, 8.00),
    "Dilated-Net": (6.19, 13.73, 4.42, 8.38),
    "Gaze360": (5.36, 11.04, 4.06, 7.06),
    "CA-Net": (5.27, 11.20, 4.27, 8.27),
    "GazeTR-Pure": (5.72, 13.58, 4.74, 8.06),
    "gazetr-hybrid": (5.33, 11.00, 4.18, 7.12),
}
# CADSE's table 5: millions of parameters, billions of FLOPs, and milliseconds.
PUBLISHED_SIZES = {
    "RT-GENE": (82.0, 30.81, 467),
    "Gaze360": (14.6, 12.78, 276),
    "GazeTR-Pure": (227.3, 58.32, 1280),
    "cadse": (74.8, 19.75, 379),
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
        if error is not None
    ),
    *(figure for model, errors in _CADSE_ERRORS.items() for figure in _cadse(model, errors, 3)),
    *(figure for model, errors in _CADSE_RIVAL_ERRORS.items() for figure in _cadse(model, errors, 4)),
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
