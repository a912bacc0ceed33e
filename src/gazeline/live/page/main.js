// Joins the camera, the server and the controls. The server holds the state, so a reload loses nothing.

import { describeScreen, holds, showCalibration, typedInches } from "./calibration.js";
import { Camera, explain } from "./camera.js";
import { drawMap } from "./drawing.js";
import * as preview from "./preview.js";
import { showRecordings, showRunning } from "./recordings.js";
import * as stage from "./stage.js";
import { $, sentence, showNote } from "./text.js";

const TAKEN_OVER = 4000;

const camera = new Camera($("video"));
const socket = new WebSocket(`ws://${location.host}/page`);
const page = { connected: false, running: false, failure: null };
let state, reportedView;
let webcam = "";
// An error is shown beside the button that led to it.
let lastAction;

const sendNextFrame = () => camera.next((frame) => page.connected && socket.send(frame));

function send(type, fields) {
  if (page.connected) socket.send(JSON.stringify({ type, ...fields }));
}

socket.onmessage = ({ data }) => {
  const message = JSON.parse(data);
  ({ state: onState, frame: onFrame, calibrated: onCalibrated, error: onError })[message.type](message);
};

socket.onclose = ({ code }) => {
  const cutShort = state?.recording;
  page.connected = false;
  if (state) state.recording = null;
  if (code === TAKEN_OVER) return showProblem("Open in another tab", "One tab at a time can use gazeline.");
  showProblem("gazeline has stopped", "Run “gazeline live” again in your terminal.");
  if (cutShort) showNote("recording-note", [`the recording ${cutShort.name} ended there, and is kept in the folder below`]);
};

async function startCamera() {
  const chosen = JSON.parse(localStorage.getItem("camera")) ?? { label: state.calibration?.webcam };
  let devices;
  try {
    devices = await camera.open(state.camera_px, chosen);
  } catch (error) {
    // Or a camera that is busy would be tried again at every reload, with no way to choose another.
    localStorage.removeItem("camera");
    return showProblem(...explain(error));
  }
  if (!page.connected) return camera.close();
  camera.track.onended = () => showProblem("The camera was disconnected", "Plug it in again.");
  webcam = camera.track.label.slice(0, 200);
  $("cameras").replaceChildren(...devices.map(({ label, deviceId }) => new Option(label, deviceId)));
  $("cameras").value = camera.track.getSettings().deviceId;
  $("camera-choice").hidden = devices.length < 2;
  $("problem").hidden = page.running = true;
  showState();
}

function showProblem(title, text) {
  camera.close();
  stage.leave();
  preview.clearPreview();
  $("problem-title").textContent = title;
  $("problem-text").textContent = text;
  $("problem").hidden = $("retry").hidden = page.running = false;
  if (state) showState();
}

function showState() {
  $("preview").classList.toggle("mirrored", state.mirrored);
  $("cameras").disabled = !page.connected || !!state.recording;
  showCalibration(state, page);
  showRecordings(state, page);
  preview.showNotices(state.notices);
  reportView();
}

/** The server judges whether the calibration holds for this camera and screen. */
function reportView() {
  const view = { webcam, sizes_px: stage.possibleSizesPx(), inches: typedInches() };
  if (!page.running || JSON.stringify(view) === reportedView) return;
  reportedView = JSON.stringify(view);
  send("view", view);
}

function onState(message) {
  const first = !state;
  state = message;
  page.connected = true;
  showState();
  if (first) startCamera().then(sendNextFrame);
}

function onFrame(frame) {
  sendNextFrame();
  if (!page.running) return;
  preview.showFrame(frame, state.mirrored);
  if (frame.recording) showRunning((state.recording = frame.recording));
  if (!$("stage").hidden) stage.moveGaze(frame.dot, state.calibration?.screen?.px);
  else if (holds(state.calibration)) drawMap($("map"), state.calibration, frame.dot);
}

function onCalibrated() {
  if (state.calibration.grade === "poor") stage.leave();
  else stage.showGaze();
}

function onError({ request, message }) {
  if (request === "frame") return showProblem("gazeline cannot go on", sentence(message));
  stage.leave();
  if (lastAction === "record") showNote("recording-note", [message]);
  else showFailure(message);
}

function showFailure(failure) {
  page.failure = failure;
  showState();
}

async function enterStage() {
  showFailure(null);
  try {
    await stage.enter();
    return true;
  } catch {
    showFailure("the browser refused the full screen, which is needed to know where things are on it");
    return false;
  }
}

$("setup").onsubmit = async (event) => {
  event.preventDefault();
  lastAction = "calibrate";
  if (!(await enterStage())) return;
  send("collect");
  const shown = await stage.showTargets(event.submitter === $("check"));
  if (!shown) return;
  stage.say("One moment");
  reportView();
  send("calibrate", { ...shown, ...describeScreen(stage.sizePx()) });
};

$("record").onclick = $("stage-record").onclick = () => {
  lastAction = "record";
  showNote("recording-note", []);
  send(state.recording ? "stop" : "record");
};

$("calibrations").onchange = ({ target }) => {
  [lastAction, page.failure] = ["choose", null];
  send("choose", { name: target.value || null });
};

$("cameras").onchange = ({ target }) => {
  localStorage.setItem("camera", JSON.stringify({ deviceId: target.value, label: target.selectedOptions[0].text }));
  startCamera();
};

$("show").onclick = async () => (await enterStage()) && stage.showGaze();
$("video").onresize = ({ target }) => $("preview").style.setProperty("--shape", `${target.videoWidth} / ${target.videoHeight}`);
$("leave").onclick = stage.leave;
$("retry").onclick = () => location.reload();
$("diagonal").addEventListener("change", reportView);
document.addEventListener("fullscreenchange", () => document.fullscreenElement || send("cancel"));
// No event tells of a window that is dragged to another screen, or of a camera that falls silent.
setInterval(() => {
  reportView();
  preview.checkForStall();
}, 500);
