"""Tables of people who follow a script, written without gazeline's own geometry."""

import csv
from dataclasses import dataclass, field

import numpy as np

from gazeline.tables.schema import COLUMNS

LENS = (0, 0, 0)
LEFT_SEAT, RIGHT_SEAT, DESK_SEAT = (-350, -50, 1200), (350, -30, 1250), (0, 30, 550)
FLOOR = (0, 900, 700)
PX_PER_MM, SCREEN_PX = 4, (1920, 1080)


def on_screen(x_px, y_px):
    """The camera-frame place of a pixel of a screen that hangs from the lens. Its left is image-right."""
    return (SCREEN_PX[0] / 2 - x_px) / PX_PER_MM, y_px / PX_PER_MM, 0


@dataclass
class Actor:
    """`looks` are (until_s, place); a place may also be a status without a gaze, or None for out of view.

    `lids` are (start_s, end_s, openness). `cells` replace what the rows would hold.
    """

    seat: tuple
    looks: list
    lids: list = field(default_factory=list)
    face_id: int = 0
    error_deg: float = 7
    noise_deg: float = 0
    openness: float = 1
    shut_below: float = 0.3
    calibrated: bool = False
    cells: dict = field(default_factory=dict)

    def row(self, time_s, rng):
        place = next((place for until_s, place in self.looks if time_s < until_s), None)
        if place is None:
            return None
        row = dict(zip(("origin_x_mm", "origin_y_mm", "origin_z_mm"), self.seat, strict=True))
        row |= {"face_id": self.face_id, "head_pitch_deg": 0, "head_yaw_deg": 0}
        row |= {"box_left_px": 10, "box_top_px": 10, "box_width_px": 120, "box_height_px": 130}
        if isinstance(place, str):
            return row | {"status": place, "head_yaw_deg": 85 if place == "turned_away" else 0} | self.cells
        lid = next((lid for start_s, end_s, lid in self.lids if start_s <= time_s < end_s), self.openness)
        row |= {"left_eye_open": lid, "right_eye_open": lid}
        if lid < self.shut_below:
            return row | {"status": "eyes_closed"} | self.cells
        line = np.subtract(place, self.seat)
        gaze = line / np.linalg.norm(line) + rng.normal(0, np.radians(self.noise_deg), 3)
        gaze /= np.linalg.norm(gaze)
        row |= {"status": "ok", "error_deg": self.error_deg}
        row |= dict(zip(("gaze_x", "gaze_y", "gaze_z"), gaze.round(6), strict=True))
        if self.calibrated:
            x_mm, y_mm, _ = self.seat - gaze * self.seat[2] / gaze[2]
            x_px, y_px = round(SCREEN_PX[0] / 2 - x_mm * PX_PER_MM, 1), round(y_mm * PX_PER_MM, 1)
            inside = 0 <= x_px < SCREEN_PX[0] and 0 <= y_px < SCREEN_PX[1]
            row |= {"screen_x_px": x_px, "screen_y_px": y_px, "on_screen": int(inside)}
        return row | self.cells


def write_table(path, *actors, fps=30, source="talk.mp4", clock_s=0, seed=0, empty="no_face"):
    rng = np.random.default_rng(seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        tiled = any("tile" in actor.cells for actor in actors)
        table = csv.DictWriter(file, [*COLUMNS, *["tile"] * tiled], lineterminator="\n")
        table.writeheader()
        for frame in range(round(max(actor.looks[-1][0] for actor in actors) * fps)):
            rows = [row for actor in actors if (row := actor.row((frame + 0.5) / fps, rng))] or [{"status": empty}]
            when = {"source": source, "frame": frame, "time_s": f"{clock_s + frame / fps:.6f}"}
            table.writerows(row | when for row in rows)
    return path


def pair(**options):
    """Mutual gaze from 2 to 4 s, and in a glance from 5 to 5.3 s."""
    first = [(1, LENS), (4, RIGHT_SEAT), (5, FLOOR), (5.3, RIGHT_SEAT), (8, FLOOR)]
    second = [(2, FLOOR), (6, LEFT_SEAT), (8, LENS)]
    return Actor(LEFT_SEAT, first, [(3, 3.2, 0)], **options), Actor(RIGHT_SEAT, second, face_id=1, **options)


def events(summary, kind="look", person="0"):
    """(target, start_s, end_s), to a hundredth."""
    own = (row for row in summary.events if (row["event"], row["person"]) == (kind, person))
    return [(row["target"], round(row["start_s"], 2), round(row["end_s"], 2)) for row in own]


def typed(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
