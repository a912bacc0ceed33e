// Lets a test set the pace: the stage's long pauses last until `endPause` is called.
const realSetTimeout = window.setTimeout;
window.setTimeout = (callback, ms) => {
  if (ms < 1500) return realSetTimeout(callback, ms);
  window.endPause = () => {
    window.endPause = null;
    callback();
  };
};

let results = 0;
window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    this.addEventListener("message", ({ data }) => (results += JSON.parse(data).type === "frame"));
  }
};

const pause = (ms) => new Promise((resolve) => realSetTimeout(resolve, ms));
const puppet = Object.assign(document.createElement("canvas"), { width: 640, height: 480 });

/** Wait for the eyes to arrive, then for the results of some frames. */
window.dwell = async (frames, eachFrame = () => {}) => {
  await pause(500);
  for (const enough = results + frames; results < enough; await pause(33)) eachFrame();
};

/** A clip cannot follow the dot. Given a JPEG, this puts it in front of the webcam for some frames. */
window.lookLike = async (bytes, frames) => {
  const picture = await createImageBitmap(new Blob([Uint8Array.from(atob(bytes), (byte) => byte.charCodeAt())]));
  const video = document.getElementById("video");
  if (!video.srcObject.getVideoTracks()[0].canvas) video.srcObject = puppet.captureStream();
  await dwell(frames, () => puppet.getContext("2d").drawImage(picture, 0, 0));
};
