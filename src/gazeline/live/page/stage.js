// The full screen: first the targets, then the gaze dot.

import { unixTime } from "./camera.js";

const [NEAR, FAR] = [0.06, 0.94];
// As fractions of the screen. The path is hard to foresee, so that the eyes do not leave a target early.
const TARGETS = [[0.5, 0.5], [NEAR, NEAR], [FAR, 0.5], [NEAR, FAR], [0.5, NEAR], [FAR, FAR], [NEAR, 0.5], [FAR, NEAR], [0.5, FAR]];
const FRESH_TARGETS = [[0.25, 0.28], [0.75, 0.72], [0.75, 0.28], [0.25, 0.72]];
const TARGET_MS = 1700;
const READING_MS = 2500;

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
  const shown = [];
  $("stage").classList.remove("gazing");
  moveTo($("target"), TARGETS[0]);
  say("Follow the dot with your eyes", "Sit as you normally do. Blinking is fine. Esc cancels.");
  await pause(READING_MS);
  for (const place of [...TARGETS, ...FRESH_TARGETS]) {
    if (visit !== ownVisit) return null;
    say();
    moveTo($("target"), place);
    $("target").animate({ scale: [1, 0.4] }, { duration: TARGET_MS, easing: "ease-in-out" });
    const start_s = unixTime();
    await pause(TARGET_MS);
    const [x_px, y_px] = sizePx().map((length, axis) => length * place[axis]);
    shown.push({ x_px, y_px, start_s, end_s: unixTime() });
  }
  if (visit !== ownVisit) return null;
  return { targets: shown.slice(0, TARGETS.length), fresh_targets: shown.slice(TARGETS.length) };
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
