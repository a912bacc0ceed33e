// The recording's card: the button, and what is in the folder.

import { $, clock, counted, element } from "./text.js";

const FILES = {
  "gaze.csv": "Table",
  "gaze.markers.csv": "Markers",
  "heat-map.png": "Heat map",
  "calibration.json": "Calibration",
};

export function showRecordings({ folder, recording, recordings }, { connected, running }) {
  $("folder").textContent = folder;
  $("record").disabled = !running && !recording;
  $("step-record").classList.toggle("done", recordings.length > 0 && !recording);
  $("recordings").replaceChildren(...recordings.map((one) => entry(one, connected)));
  showRunning(recording);
}

export function showRunning(recording) {
  for (const button of [$("record"), $("stage-record")]) {
    button.textContent = recording ? `Stop ${clock(recording.duration_s)}` : "Record";
    button.classList.toggle("running", !!recording);
  }
  $("recorded").textContent = recording ? `${counted(recording.frames, "frame")}, ${counted(recording.markers, "marker")}` : "";
}

function entry({ name, frames, duration_s, gaze_share, problems, files }, connected) {
  const verdict = problems.length
    ? element("p", { className: "fair" }, `Check this one: ${problems.join("; ")}.`)
    : element("p", { className: "good" }, `Usable: the gaze is known for ${Math.round(100 * gaze_share)}% of the time.`);
  const links = files.map((file) => {
    const link = element("a", { className: "download", download: file }, FILES[file]);
    if (connected) link.href = `download/${encodeURIComponent(name.toWellFormed())}/${file}`;
    return link;
  });
  const title = element("p", {}, element("strong", {}, name), ` · ${clock(duration_s)}, ${counted(frames, "frame")}`);
  return element("li", {}, title, verdict, element("div", { className: "row" }, ...links));
}
