// The full screen: first the targets, then the gaze dot.

import { unixTime } from "./camera.js";

const [NEAR, FAR] = [0.06, 0.94];
// Places are fractions of the screen. How deep a person's eyes sit shows only when their head turns.
const PARTS = [
  {
    words: ["Follow the dot with your eyes", "Sit as you normally do. Blinking is fine. Esc cancels."],
    places: [[0.5, 0.5], [NEAR, NEAR], [FAR, FAR], [FAR, NEAR], [NEAR, FAR]],
  },
  { words: ["← Turn your head a little to the left", "Keep it there, and follow the dot."], places: [[0.5, NEAR], [NEAR, 0.5]] },
  { words: ["Now a little to the right →", "Keep it there, and follow the dot."], places: [[0.5, FAR], [FAR, 0.5]] },
  {
    words: ["Face the screen again", "Four more, to check the result."],
    places: [[0.25, 0.28], [0.75, 0.72], [0.75, 0.28], [0.25, 0.72]],
    fresh: true,
  },
];
const TARGET_MS = 1600;
const READING_MS = 2400;

const $ = (id) => document.getElementById(id);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const moveTo = (element, [x, y]) => Object.assign(element.style, { left: `${100 * x}%`, top: `${100 * y}%` });

let visit = 0;

document.addEventListener("fullscreenchange", () => {
  if (document.fullscreenElement) return;
  $("stage").hidden = true;
  visit += 1;
});

/** Throws if the browser refuses the full screen. */
export async function enter() {
  $("stage").hidden = false;
  try {
    await $("stage").requestFullscreen({ navigationUI: "hide" });
  } catch (error) {
    $("stage").hidden = true;
    throw error;
  }
}

export function leave() {
  if (document.fullscreenElement) document.exitFullscreen();
}

export function say(title = "", text = "") {
  $("words-title").textContent = title;
  $("words-text").textContent = text;
}

export const sizePx = () => [innerWidth, innerHeight].map((length) => Math.round(length * devicePixelRatio));

/** Show every target. Resolves to when and where each was shown, or to null if the person left. */
export async function showTargets() {
  const ownVisit = visit;
  const shown = { targets: [], fresh_targets: [] };
  $("stage").classList.remove("gazing");
  for (const { words, places, fresh } of PARTS) {
    moveTo($("target"), [0.5, 0.5]);
    say(...words);
    await pause(READING_MS);
    if (visit !== ownVisit) return null;
    say();
    for (const place of places) {
      moveTo($("target"), place);
      $("target").animate({ scale: [1, 0.4] }, { duration: TARGET_MS, easing: "ease-in-out" });
      const start_s = unixTime();
      await pause(TARGET_MS);
      if (visit !== ownVisit) return null;
      const [x_px, y_px] = sizePx().map((length, axis) => length * place[axis]);
      (fresh ? shown.fresh_targets : shown.targets).push({ x_px, y_px, start_s, end_s: unixTime() });
    }
  }
  return shown;
}

export const showGaze = () => $("stage").classList.add("gazing");

/** Without a dot, as in a blink, the last one fades in place. Off the screen, it waits at the edge. */
export function moveGaze(dot, screenPx) {
  const gaze = $("gaze");
  gaze.style.opacity = 0.25;
  if (!dot) return;
  const place = dot.point_px.map((value, axis) => value / screenPx[axis]);
  if (place.every((value) => value >= 0 && value <= 1)) gaze.style.opacity = 1;
  moveTo(gaze, place.map((value) => Math.min(Math.max(value, 0), 1)));
  gaze.style.width = gaze.style.height = `max(40px, ${(200 * dot.radius_px) / screenPx[0]}vw)`;
}
