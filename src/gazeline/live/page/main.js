// Joins the camera, the server and the controls. The server holds the state, so a reload loses nothing.

import { Camera, explain, unixTime } from "./camera.js";
import { drawFaces, drawMap } from "./drawing.js";
import * as stage from "./stage.js";

const HINT_DELAY_S = 0.6;
const MM_PER_INCH = 25.4;
const TAKEN_OVER = 4000;

const $ = (id) => document.getElementById(id);
const camera = new Camera($("video"));
let socket, state;
let running = false;
let arrivals = [];
let hint = { text: null, since: 0 };

const send = (type, fields) => socket.send(JSON.stringify({ type, ...fields }));
const sendNextFrame = () => camera.next((frame) => socket.readyState === WebSocket.OPEN && socket.send(frame));
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
const degrees = (value) => (value == null ? "–" : `${Math.round(value)}°`.replace("-", "−"));
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

function connect() {
  state = null;
  socket = new WebSocket(`ws://${location.host}/page`);
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    ({ state: onState, frame: onFrame, calibrated: onCalibrated, error: onError })[message.type](message);
  };
  socket.onclose = ({ code }) => {
    if (code === TAKEN_OVER) showProblem("Open in another tab", "One tab at a time can use gazeline.");
    else showProblem("gazeline has stopped", "Run “gazeline live” again in your terminal.");
  };
}

async function startCamera(deviceId) {
  try {
    await camera.open(state.camera_px, deviceId);
  } catch (error) {
    return showProblem(...explain(error));
  }
  if (socket.readyState !== WebSocket.OPEN) return camera.close();
  camera.track.onended = () => showProblem("The camera was disconnected", "Plug it in again.");
  const devices = (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
  $("cameras").replaceChildren(...devices.map(({ label, deviceId }) => new Option(label, deviceId)));
  $("cameras").value = camera.track.getSettings().deviceId;
  $("camera-choice").hidden = devices.length < 2;
  $("problem").hidden = running = true;
  showControls();
}

function showProblem(title, text) {
  camera.close();
  stage.leave();
  $("problem-title").textContent = title;
  $("problem-text").textContent = text;
  $("problem").hidden = $("retry").hidden = running = false;
  if (state) showControls();
}

function showNote(text) {
  $("calibration-note").textContent = text;
  $("calibration-note").hidden = !text;
}

function onState(message) {
  const first = !state;
  state = message;
  showControls();
  if (!first) return;
  $("preview").classList.toggle("mirrored", state.mirrored);
  startCamera();
  sendNextFrame();
}

function showControls() {
  const { calibration, recording } = state;
  $("calibrate").disabled = !running || recording.running;
  $("calibrate").textContent = calibration ? "Calibrate again" : "Calibrate";
  $("calibrate").classList.toggle("primary", !calibration);
  $("show").classList.toggle("primary", !!calibration);
  $("show").disabled = !running || !calibration;
  $("record").disabled = !running && !recording.running;
  $("cameras").disabled = recording.running;
  $("step-calibrate").classList.toggle("done", !!calibration);
  $("step-record").classList.toggle("done", recording.frames > 0 && !recording.running);
  $("calibration-intro").hidden = !!calibration;
  $("result").hidden = !calibration;
  if (calibration) showAccuracy(calibration);
  showRecording(recording);
  const finished = !recording.running && recording.frames > 0;
  offer("get-table", "gaze.csv", finished);
  offer("get-heat-map", "heat-map.png", finished && recording.has_heat_map);
  offer("get-calibration", "calibration.json", calibration);
}

function offer(id, file, available) {
  if (available) $(id).href = `download/${file}`;
  else $(id).removeAttribute("href");
}

function showAccuracy({ fresh_error, left_out_error }) {
  const { deg, mm, px } = fresh_error ?? left_out_error;
  const figure = Object.assign(document.createElement("strong"), { textContent: `${deg.toFixed(1)}° error` });
  const where = fresh_error ? "fresh targets" : "targets left out of the fit";
  $("accuracy").replaceChildren(figure, ` on ${where}: ${mm.toFixed(0)} mm, ${px.toFixed(0)} px`);
  $("stage-accuracy").replaceChildren(figure.cloneNode(true), ` on ${where}`);
}

function showRecording({ running, frames, duration_s }) {
  for (const button of [$("record"), $("stage-record")]) {
    button.textContent = running ? `Stop ${clock(duration_s)}` : "Record";
    button.classList.toggle("running", running);
  }
  $("recorded").textContent = frames ? `${frames} frames in ${clock(duration_s)}` : "Nothing recorded yet";
}

function onFrame(frame) {
  const now = unixTime();
  sendNextFrame();
  arrivals = [...arrivals.filter(({ at }) => at > now - 2), { at: now, delay: now - frame.time_s }];
  if (arrivals.length > 1) {
    const fps = (arrivals.length - 1) / (now - arrivals[0].at);
    const delayMs = (1000 * arrivals.reduce((sum, { delay }) => sum + delay, 0)) / arrivals.length;
    $("rate").textContent = `${fps.toFixed(0)} fps · ${delayMs.toFixed(0)} ms`;
    $("rate").hidden = false;
  }
  showHint(frame.hint, now);
  state.recording = frame.recording;
  if (frame.recording.running) showRecording(frame.recording);
  if (!$("stage").hidden) return stage.moveGaze(frame.dot, state.calibration?.screen_px);

  drawFaces($("arrows"), frame.size_px, frame.faces);
  if (state.calibration) drawMap($("map"), state.calibration, frame.dot);
  $("yaw").textContent = degrees(frame.row.yaw_deg);
  $("pitch").textContent = degrees(frame.row.pitch_deg);
  $("distance").textContent = frame.row.origin_z_mm == null ? "–" : `${Math.round(frame.row.origin_z_mm / 10)} cm`;
}

/** A hint shows only once it has held for a moment, so that it does not flicker. */
function showHint(text, now) {
  if (text !== hint.text) hint = { text, since: now };
  if (now - hint.since < HINT_DELAY_S) return;
  const shown = text ?? "Looking good";
  if ($("hint").textContent !== shown) $("hint").textContent = $("stage-hint").textContent = shown;
  $("hint").classList.toggle("good", !text);
  $("hint").hidden = false;
  $("stage-hint").hidden = !text;
}

function onCalibrated({ warnings, poor }) {
  showNote(warnings.map(sentence).join(" "));
  if (poor) stage.leave();
  else stage.showGaze();
}

function onError({ request, message }) {
  if (request === "frame") return showProblem("gazeline cannot go on", sentence(message));
  stage.leave();
  showNote(sentence(message));
}

async function enterStage() {
  try {
    await stage.enter();
    return true;
  } catch {
    showNote("The browser refused the full screen, which is needed to know where things are on it.");
    return false;
  }
}

$("setup").onsubmit = async (event) => {
  event.preventDefault();
  showNote("");
  if (!(await enterStage())) return;
  send("collect");
  const shown = await stage.showTargets();
  if (!shown) return;
  const screen_px = stage.sizePx();
  const mmPerPx = ($("diagonal").valueAsNumber * MM_PER_INCH) / Math.hypot(...screen_px);
  const lens_px = $("lens").value.split(",").map((fraction, axis) => fraction * screen_px[axis]);
  stage.say("One moment");
  send("calibrate", { ...shown, screen_px, screen_mm: screen_px.map((px) => px * mmPerPx), lens_px });
};

document.addEventListener("fullscreenchange", () => document.fullscreenElement || send("cancel"));

$("record").onclick = $("stage-record").onclick = () => {
  const { running, frames, downloaded } = state.recording;
  if (running) return send("stop");
  if (!frames || downloaded || confirm("Replace the recording that you have not downloaded?")) send("record");
};
$("show").onclick = async () => (await enterStage()) && stage.showGaze();
$("video").onresize = ({ target }) => ($("preview").style.aspectRatio = `${target.videoWidth} / ${target.videoHeight}`);
$("leave").onclick = stage.leave;
$("retry").onclick = () => location.reload();
$("cameras").onchange = async ({ target }) => {
  await startCamera(target.value);
  if (state.calibration) showNote("The calibration was made with another camera. Calibrate again.");
};
for (const field of [$("diagonal"), $("lens")]) {
  field.value = localStorage.getItem(field.id) ?? field.value;
  field.onchange = () => localStorage.setItem(field.id, field.value);
}

connect();
