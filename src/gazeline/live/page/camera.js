// The webcam, and sending its newest frame whenever the server is free.

const HEADER_BYTES = 16;
const MAX_PIXELS = 1920 * 1080;
const MAX_CLOCK_LAG_MS = 10;

const EXPLANATIONS = {
  NotAllowedError: [
    "The camera is blocked",
    "Allow the camera for this page, with the icon beside the address or in your system's privacy settings.",
  ],
  NotFoundError: ["No camera was found", "Plug in a webcam, or switch on the built-in one."],
  NotReadableError: ["The camera is busy", "Close other programs that use it, such as a video call."],
};

/** A title and advice for an error from `Camera.open`. */
export const explain = (error) => EXPLANATIONS[error.name] ?? ["The camera did not start", String(error.message)];

let originMs = performance.timeOrigin;

/** Unix time in seconds, on a clock that never steps back. */
export function unixTime(pageMs = performance.now()) {
  // The page's clock stands still while the computer sleeps, but that of the markers does not.
  const behindMs = Date.now() - originMs - performance.now();
  if (behindMs > MAX_CLOCK_LAG_MS) originMs += behindMs;
  return (originMs + pageMs) / 1000;
}

const listCameras = async () => (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");

export class Camera {
  #video;
  #context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true, alpha: false });
  #send = null;
  #unsentTime = null;
  #lastTime = 0;

  constructor(video) {
    this.#video = video;
    const onFrame = (_, frame) => {
      video.requestVideoFrameCallback(onFrame);
      this.#captured(frame.captureTime ?? frame.presentationTime);
    };
    video.requestVideoFrameCallback(onFrame);
    // A hidden tab gets no frame callbacks, but other programs still want rows.
    new Worker("ticker.js").onmessage = () => document.hidden && this.#captured(performance.now());
  }

  get track() {
    return this.#video.srcObject?.getVideoTracks()[0];
  }

  /** Opens the camera with this id, or else this name, or else the usual one. Resolves to the list of cameras. */
  async open(size, { deviceId, label }) {
    const pick = (devices) =>
      (deviceId && devices.find((one) => one.deviceId === deviceId)) || (label && devices.find((one) => one.label === label));
    await this.#start(size, pick(await listCameras()));
    // The list is blank until a camera has been allowed.
    const devices = await listCameras();
    if (pick(devices) && pick(devices).deviceId !== this.track.getSettings().deviceId) await this.#start(size, pick(devices));
    return devices;
  }

  async #start([width, height], chosen) {
    this.close();
    const device = chosen ? { deviceId: { exact: chosen.deviceId } } : { facingMode: "user" };
    const video = { ...device, width, height, frameRate: 30, resizeMode: "none" };
    this.#video.srcObject = await navigator.mediaDevices.getUserMedia({ video });
  }

  close() {
    this.track?.stop();
    this.#video.srcObject = this.#unsentTime = null;
  }

  /** Call `send` once, with the first frame not yet sent. Frames that arrive in between are dropped. */
  next(send) {
    this.#send = send;
    this.#flush();
  }

  #captured(pageMs) {
    if (unixTime(pageMs) <= this.#lastTime) return;
    this.#unsentTime = this.#lastTime = unixTime(pageMs);
    this.#flush();
  }

  #flush() {
    const { videoWidth, videoHeight } = this.#video;
    if (!this.#send || this.#unsentTime === null || !videoWidth) return;
    const shrink = Math.min(1, Math.sqrt(MAX_PIXELS / (videoWidth * videoHeight)));
    const [width, height] = [Math.floor(videoWidth * shrink), Math.floor(videoHeight * shrink)];
    const canvas = this.#context.canvas;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.#context.drawImage(this.#video, 0, 0, width, height);

    const message = new Uint8Array(HEADER_BYTES + 4 * width * height);
    const header = new DataView(message.buffer);
    header.setFloat64(0, this.#unsentTime, true);
    header.setUint32(8, width, true);
    header.setUint32(12, height, true);
    message.set(this.#context.getImageData(0, 0, width, height).data, HEADER_BYTES);
    const send = this.#send;
    this.#send = this.#unsentTime = null;
    send(message);
  }
}
