import numpy as np
import pytest
from live.clients import documented

from gazeline.estimation.result import Gazes
from gazeline.live.recording import Recording
from gazeline.tables.rows import table_rows


def test_the_documented_recipe_finds_a_recordings_fixations(tmp_path, monkeypatch):
    random, places_px = (
        np.random.default_rng(0),
        np.array([(300, 200), (1600, 300), (900, 900), (900, 900), (900, 900)]),
    )
    recording = Recording(tmp_path)
    for frame in range(290):
        time_s = 1.8e9 + frame / 30 + random.uniform(0, 0.01)
        point_px = places_px[max(frame - 140, 0) // 30] + random.normal(0, 12, 2)
        blink = frame in (180, 181) or 230 <= frame < 260
        # The person arrives late, has a neighbour and leaves for a second.
        faces = Gazes.of(screen_px=[point_px * (np.nan if blink else 1), [np.nan] * 2])
        recording.add(table_rows("live", frame, time_s, faces if frame >= 140 else Gazes.of()), time_s, faces[0], None)
    recording.stop()

    monkeypatch.chdir(tmp_path)
    recipe, names = documented("python", "import polars"), {}
    exec(recipe, names)
    fixations = names["gaze"].events.frame
    np.testing.assert_allclose(fixations["location"].to_list(), places_px[:4], atol=25)
    assert fixations["duration"].to_list() == pytest.approx([1000] * 4, abs=120)
