// The calibration's card: its grade in words, why it may not hold, and the screen's size.

import { drawMap } from "./drawing.js";
import { CALIBRATION_S, CHECK_S } from "./stage.js";
import { $, element, showNote } from "./text.js";

const MM_PER_INCH = 25.4;
const GRADES = {
  good: ["Good", "Enough to tell parts of the screen apart."],
  fair: ["Fair", "Enough only for large areas, such as the screen's halves."],
  poor: ["Poor", "Do not rely on it."],
};
const ADVICE = "light the face evenly from the front, sit closer, look straight at each target, and calibrate again";

let shownName;
let diagonalTyped = false;

$("calibration-length").textContent = CALIBRATION_S;
$("check").title = `Test the calibration on four targets, in ${CHECK_S} seconds`;
for (const field of [$("diagonal"), $("lens")]) {
  field.value = localStorage.getItem(field.id) ?? field.value;
  field.onchange = () => localStorage.setItem(field.id, field.value);
}
$("diagonal").addEventListener("change", () => (diagonalTyped = true));

/** The diagonal, if the user has typed one since the calibration's own was shown. */
export const typedInches = () => (diagonalTyped && $("diagonal").validity.valid ? $("diagonal").valueAsNumber : null);

export function describeScreen(screen_px) {
  const mmPerPx = ($("diagonal").valueAsNumber * MM_PER_INCH) / Math.hypot(...screen_px);
  const lens_px = $("lens").value.split(",").map((fraction, axis) => fraction * screen_px[axis]);
  return { screen_px, screen_mm: screen_px.map((px) => px * mmPerPx), lens_px };
}

/** Whether it gives points on this screen. */
export const holds = (calibration) => !!calibration?.screen && !calibration.conflict && !calibration.other_screen;

/** `failure` is why the last attempt gave no calibration. */
export function showCalibration({ calibration, calibrations, recording }, { connected, running, failure }) {
  const ready = holds(calibration) && calibration.grade !== "poor";
  if (calibration?.name !== shownName && calibration?.screen) showScreen(calibration.screen);
  shownName = calibration?.name;
  $("calibrate").textContent = calibration ? "Calibrate again" : "Calibrate";
  $("calibrate").disabled = $("check").disabled = !running || !!recording;
  $("calibrate").classList.toggle("primary", !ready);
  $("check").hidden = !calibration?.can_check;
  $("show").classList.toggle("primary", ready);
  $("show").disabled = !running || !holds(calibration);
  $("diagonal").disabled = $("lens").disabled = !!recording;
  $("step-calibrate").classList.toggle("done", ready);
  $("calibration-intro").hidden = holds(calibration);
  $("result").hidden = !holds(calibration);
  $("accuracy").replaceChildren();
  $("stage-accuracy").replaceChildren();
  if (holds(calibration)) drawMap($("map"), calibration, null);
  if (holds(calibration) && calibration.error) showAccuracy(calibration);
  showNote("calibration-note", [failure, ...(calibration ? doubts(calibration, calibrations) : [])]);

  const options = calibrations.map(({ name, grade, error }) => {
    if (name === calibration?.name && calibration.screen && !holds(calibration)) return new Option(`does not fit · ${name}`, name);
    return new Option(error ? `${grade}, ${error.deg.toFixed(1)}° · ${name}` : name, name);
  });
  $("calibrations").replaceChildren(new Option("none", ""), ...options);
  $("calibrations").value = calibration?.name ?? "";
  $("calibrations").disabled = !connected || !!recording;
  $("saved").hidden = !calibrations.length;
  if (calibration && connected) $("get-calibration").href = "download/calibration.json";
  else $("get-calibration").removeAttribute("href");
}

function showScreen({ px, inches, lens_px }) {
  const lens = lens_px?.map((value, axis) => value / px[axis]) ?? [0.5, 0];
  const distance = ({ value }) => Math.hypot(...value.split(",").map((fraction, axis) => fraction - lens[axis]));
  $("lens").value = [...$("lens").options].sort((one, other) => distance(one) - distance(other))[0].value;
  $("diagonal").value = inches.toFixed(1);
  diagonalTyped = false;
}

function showAccuracy({ grade, error: { deg, mm, px }, is_fresh }) {
  const [word, meaning] = GRADES[grade];
  const figure = element("strong", { className: grade }, `${word}: ${deg.toFixed(1)}° error`);
  const where = ` on ${is_fresh ? "fresh targets" : "targets left out of the fit"}`;
  $("accuracy").append(figure, `${where} (${mm.toFixed(0)}\u00a0mm, ${px.toFixed(0)}\u00a0px). ${meaning}`);
  $("stage-accuracy").append(figure.cloneNode(true), where);
}

function doubts({ conflict, other_screen, can_check, screen, grade, warnings }, calibrations) {
  const check = can_check && "or, if the camera has not been moved, press Check to carry this one over";
  if (conflict) return [`not in use, as ${conflict}`, check];
  if (other_screen) {
    const made = `${screen.px.map(Math.round).join("×")} px and ${screen.inches.toFixed(1)} inches`;
    return [`this calibration is for another screen, of ${made}`, "enter this screen's diagonal and calibrate again", check];
  }
  if (grade !== "poor") return warnings;
  const better = calibrations.some((other) => other.grade && other.grade !== "poor");
  return [...warnings, ADVICE, better && "or go back to an earlier calibration below"];
}
