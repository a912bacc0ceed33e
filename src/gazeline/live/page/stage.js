// The full screen: first the targets, then the gaze dot.

import { unixTime } from "./camera.js";
import { $ } from "./text.js";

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
const CHECK = [{ ...PARTS.at(-1), words: PARTS[0].words }];
const TARGET_MS = 1600;
const READING_MS = 2400;
const BLINK_S = 0.6;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const moveTo = (element, [x, y]) => Object.assign(element.style, { left: `${100 * x}%`, top: `${100 * y}%` });

const durationMs = (parts) => parts.reduce((sum, { places }) => sum + READING_MS + places.length * TARGET_MS, 0);

export const CALIBRATION_S = Math.round(durationMs(PARTS) / 1000);
export const CHECK_S = Math.round(durationMs(CHECK) / 1000);

let visit = 0;

document.addEventListener("fullscreenchange", () => {
  if (document.fullscreenElement) return;
  $("stage").hidden = true;
  visit += 1;
});

/** Throws if the browser refuses the full screen. */
export async function enter() {
  $("stage").classList.remove("gazing");
  say();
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
  $("words-left").textContent = "";
}

export const sizePx = () => [innerWidth, innerHeight].map((length) => Math.round(length * devicePixelRatio));

const screenKey = () => `screen ${screen.width}x${screen.height}x${devicePixelRatio}`;

/** What the screen's size in pixels may be. Only the full screen shows it: zoom and a camera's notch hide it. */
export function possibleSizesPx() {
  if (document.fullscreenElement) return [sizePx()];
  const measured = JSON.parse(localStorage.getItem(screenKey()));
  if (measured) return [measured];
  const zooms = [1, outerWidth / innerWidth].filter((zoom) => zoom > 0.2 && zoom < 6);
  return zooms.map((zoom) => [screen.width, screen.height].map((length) => Math.round((length * devicePixelRatio) / zoom)));
}

/** Show every target, or only those of the check. Resolves to when and where each was shown; null if the person left. */
export async function showTargets(checkOnly) {
  const [ownVisit, parts] = [visit, checkOnly ? CHECK : PARTS];
  const shown = { targets: [], fresh_targets: [] };
  const progress = Object.assign($("progress"), { max: durationMs(parts), value: 0 });
  const wait = async (ms) => {
    await pause(ms);
    if (visit === ownVisit) progress.value += ms;
    return visit === ownVisit;
  };
  for (const part of parts) {
    moveTo($("target"), [0.5, 0.5]);
    say(...part.words);
    const leftS = Math.round((progress.max - progress.value) / 1000);
    $("words-left").textContent = `${leftS} seconds left`;
    if (!(await wait(READING_MS))) return null;
    say();
    for (const place of part.places) {
      moveTo($("target"), place);
      $("target").animate({ scale: [1, 0.4] }, { duration: TARGET_MS, easing: "ease-in-out" });
      const start_s = unixTime();
      if (!(await wait(TARGET_MS))) return null;
      const [x_px, y_px] = sizePx().map((length, axis) => length * place[axis]);
      (part.fresh ? shown.fresh_targets : shown.targets).push({ x_px, y_px, start_s, end_s: unixTime() });
    }
  }
  localStorage.setItem(screenKey(), JSON.stringify(sizePx()));
  return shown;
}

export const showGaze = () => $("stage").classList.add("gazing");

let dotSeenS = 0;

/** Without a dot, the last one fades for as long as a blink, and then goes. Off the screen, it waits at the edge. */
export function moveGaze(dot, screenPx) {
  const gaze = $("gaze");
  if (dot) dotSeenS = unixTime();
  gaze.style.opacity = unixTime() - dotSeenS < BLINK_S ? 0.25 : 0;
  if (!dot) return;
  const place = dot.point_px.map((value, axis) => value / screenPx[axis]);
  if (place.every((value) => value >= 0 && value <= 1)) gaze.style.opacity = 1;
  moveTo(gaze, place.map((value) => Math.min(Math.max(value, 0), 1)));
  gaze.style.width = gaze.style.height = `max(40px, ${(200 * dot.radius_px) / screenPx[0]}vw)`;
}
