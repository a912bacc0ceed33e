"""The thresholds that a study may want to change, and the words that are taken."""

from dataclasses import dataclass, fields

from gazeline.errors import UsageError

LENS = "lens"
AWAY = "away"
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Rules:
    max_error_deg: float = 25.0  # a gaze with a larger `error_deg` is not used
    min_look_s: float = 0.15
    max_blink_s: float = 0.5  # eyes that are shut for longer are `eyes_closed`

    def __post_init__(self) -> None:
        for field in fields(self):
            if not 0 < (value := getattr(self, field.name)) <= 180:
                raise UsageError(f"{field.name} must be above 0 and at most 180, not {value}")
