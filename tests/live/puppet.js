// Lets a test play the webcam and the clock. No frame comes and no time passes unless it says so.

let nowMs = performance.now();
performance.now = () => nowMs;
Date.now = () => performance.timeOrigin + nowMs;

// The stage's long pauses last until `endPause` is called.
const realSetTimeout = window.setTimeout;
window.setTimeout = (callback, ms) => (ms < 1500 ? realSetTimeout(callback, ms) : (window.endPause = callback));
window.pass = (seconds) => (nowMs += 1000 * seconds);

const webcams = ["Built-in", "USB"].map((label) => ({ kind: "videoinput", label, deviceId: `id of ${label}` }));
const lens = document.createElement("canvas");
let onVideoFrame, onResult;

navigator.mediaDevices.enumerateDevices = async () => webcams;
navigator.mediaDevices.getUserMedia = async ({ video: { width, height, deviceId } }) => {
  const webcam = webcams.find((one) => one.deviceId === deviceId?.exact) ?? webcams[0];
  Object.assign(lens, { width, height }).getContext("2d").fillRect(0, 0, width, height);
  const stream = lens.captureStream();
  Object.defineProperties(stream.getVideoTracks()[0], { label: { value: webcam.label }, getSettings: { value: () => webcam } });
  return stream;
};
HTMLVideoElement.prototype.requestVideoFrameCallback = (callback) => (onVideoFrame = callback);
Object.defineProperties(HTMLVideoElement.prototype, { videoWidth: { get: () => lens.width }, videoHeight: { get: () => lens.height } });
const { drawImage } = OffscreenCanvasRenderingContext2D.prototype;
OffscreenCanvasRenderingContext2D.prototype.drawImage = function (_, ...place) {
  drawImage.call(this, lens, ...place);
};

window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    this.addEventListener("message", ({ data }) => JSON.parse(data).type === "frame" && realSetTimeout(onResult));
  }
};

/** Put a JPEG in front of the webcam, which crops it to its own shape, and wait for the results. */
window.play = async (bytes, frames, stepS) => {
  const picture = await createImageBitmap(new Blob([Uint8Array.from(atob(bytes), (byte) => byte.charCodeAt())]));
  const height = (picture.height * lens.width) / picture.width;
  lens.getContext("2d").drawImage(picture, 0, (lens.height - height) / 2, lens.width, height);
  for (let frame = 0; frame < frames; frame++) {
    await new Promise((resolve) => {
      onResult = resolve;
      onVideoFrame(0, { captureTime: pass(stepS) });
    });
  }
};
