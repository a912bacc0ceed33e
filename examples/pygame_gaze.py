"""Calibrate on nine dots, then run two trials in which the half of the screen that you look at lights up.

pip install pygame
python examples/pygame_gaze.py [--source camera:0] [--inches 15.6] [--record gaze.csv]

Escape quits. Afterwards: gazeline summarize gaze.csv --trials gaze.markers.csv -o summary/
"""

import argparse
import sys
import time
from collections.abc import Iterator

import pygame

import gazeline

GREY, LIT, INK, GAZE = "#c8c8c8", "#e8e8e8", "#1c2330", "#0072b2"


def frames_for(seconds: float, window: pygame.Surface) -> Iterator[None]:
    """Each turn of the loop draws one picture on a cleared window, 60 times a second."""
    clock, end_s = pygame.time.Clock(), time.perf_counter() + seconds
    while True:
        for event in pygame.event.get():
            if event.type == pygame.QUIT or (event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE):
                sys.exit()
        window.fill(GREY)
        yield
        pygame.display.flip()
        clock.tick(60)
        if time.perf_counter() >= end_s:
            return


def calibrate(tracker: gazeline.CameraTracker, window: pygame.Surface, inches: float | None, dot_s: float) -> None:
    width, height = size_px = window.get_size()
    for point_px in [(x * width, y * height) for y in (0.06, 0.5, 0.94) for x in (0.06, 0.5, 0.94)]:
        tracker.show_target(point_px)
        for _ in frames_for(dot_s, window):
            pygame.draw.circle(window, INK, point_px, 12)
            pygame.draw.circle(window, LIT, point_px, 3)
    screen = gazeline.Screen.from_diagonal(size_px, inches) if inches else gazeline.Screen.guess(size_px)
    report = tracker.calibrate(screen)
    print(f"Error on left-out dots: {report.calibration.error}", *report.warnings, sep="\n")


def run_trial(tracker: gazeline.CameraTracker, window: pygame.Surface, name: str, trial_s: float) -> None:
    width, height = window.get_size()
    tracker.mark(name)
    for _ in frames_for(trial_s, window):
        sample = tracker.latest()  # returns at once
        if sample and sample.point_px:
            window.fill(LIT, (width // 2 * (sample.point_px[0] > width / 2), 0, width // 2, height))
            pygame.draw.circle(window, GAZE, sample.point_px, 30, 4)
    tracker.mark("end")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--source", default="camera:0", help="a camera, or a video that stands in for one")
    parser.add_argument("--inches", type=float, help="the screen's diagonal; estimated if not given")
    parser.add_argument("--record", default="gaze.csv")
    parser.add_argument("--dot-s", type=float, default=1.5)
    parser.add_argument("--trial-s", type=float, default=5)
    args = parser.parse_args()
    try:
        with gazeline.CameraTracker(args.source, record=args.record, smooth=True) as tracker:
            tracker.wait()
            pygame.display.init()
            window = pygame.display.set_mode((0, 0), pygame.FULLSCREEN)
            pygame.mouse.set_visible(False)
            calibrate(tracker, window, args.inches, args.dot_s)
            for name in "trial 1", "trial 2":
                run_trial(tracker, window, name, args.trial_s)
    except gazeline.GazelineError as error:
        sys.exit(str(error))
    finally:
        pygame.quit()


if __name__ == "__main__":
    main()
