// What is shown over and under the webcam's picture.

import { unixTime } from "./camera.js";
import { drawFaces } from "./drawing.js";
import { $, element, sentence } from "./text.js";

const HINT_DELAY_S = 0.6;
const STALLED_S = 2;

const degrees = (value) => (value == null ? "–" : `${Math.round(value)}°`.replace("-", "−"));

let arrivals = [];
let hint = { text: null, since: 0, troubleSince: 0 };

export function showFrame(frame, mirrored) {
  const now = unixTime();
  arrivals = [...arrivals.filter(({ at }) => at > now - 2), { at: now, delay: now - frame.time_s }];
  noteHint(frame.hint, now);
  if (!$("stage").hidden) return;
  if (arrivals.length > 1) {
    const fps = (arrivals.length - 1) / (now - arrivals[0].at);
    const delayMs = (1000 * arrivals.reduce((sum, { delay }) => sum + delay, 0)) / arrivals.length;
    $("rate").textContent = `${fps.toFixed(0)} fps · ${delayMs.toFixed(0)} ms`;
    $("rate").hidden = false;
  }
  drawFaces($("arrows"), frame.size_px, frame.faces);
  markParticipant(frame, mirrored);
  $("yaw").textContent = degrees(frame.row.yaw_deg);
  $("pitch").textContent = degrees(frame.row.pitch_deg);
  $("distance").textContent = frame.row.origin_z_mm == null ? "–" : `${Math.round(frame.row.origin_z_mm / 10)} cm`;
}

/** The last hint must not outlive the frames that it spoke of. */
export function checkForStall() {
  if (!arrivals.length || unixTime() - arrivals.at(-1).at < STALLED_S) return;
  showHint("The camera has stopped sending pictures");
  $("rate").hidden = true;
}

export function clearPreview() {
  arrivals = [];
  $("hint").hidden = $("rate").hidden = $("participant").hidden = true;
  for (const id of ["yaw", "pitch", "distance"]) $(id).textContent = "–";
}

export function showNotices(notices) {
  const lines = notices.map(({ time_s, text }) => `${new Date(1000 * time_s).toLocaleTimeString()} · ${sentence(text)}`);
  if ($("notices").textContent !== lines.join("")) $("notices").replaceChildren(...lines.map((line) => element("li", {}, line)));
  $("notices").hidden = !lines.length;
}

function markParticipant({ faces, size_px: [width, height] }, mirrored) {
  const face = faces.find((one) => one.is_participant);
  $("participant").hidden = !face;
  if (!face) return;
  const [left, top, wide] = face.box_px;
  const across = (left + wide / 2) / width;
  const place = { left: `${100 * (mirrored ? across : 1 - across)}%`, top: `max(2rem, ${(100 * top) / height}%)` };
  Object.assign($("participant").style, place);
}

/** A hint shows once it has held for a moment, so that it does not flicker. So do troubles that take turns. */
function noteHint(text, now) {
  if (text !== hint.text) hint = { text, since: now, troubleSince: hint.text ? hint.troubleSince : now };
  const praising = $("hint").hidden || $("hint").classList.contains("good");
  if (now - (text && praising ? hint.troubleSince : hint.since) >= HINT_DELAY_S) showHint(text);
}

function showHint(text) {
  const shown = text ?? "Looking good";
  if ($("hint").textContent !== shown) $("hint").textContent = $("stage-hint").textContent = shown;
  $("hint").classList.toggle("good", !text);
  $("hint").hidden = false;
  $("stage-hint").hidden = !text;
}
