// Arrows over the preview, and the small map of the screen.

const ACCENT = "#3fd0b6";
const SOFT = "#9dabbe";
const WARNING = "#ffc857";

function clear(canvas, width, height) {
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.clearRect(0, 0, width, height);
  pen.lineCap = pen.lineJoin = "round";
  return pen;
}

function stroke(pen, points, colour, width) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.stroke();
}

function disc(pen, [x, y], radius, colour) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fillStyle = colour;
  pen.fill();
}

export function drawFaces(canvas, [width, height], faces) {
  const zoom = (devicePixelRatio * canvas.clientWidth) / width;
  const pen = clear(canvas, Math.round(zoom * width), Math.round(zoom * height));
  const thin = 2 * devicePixelRatio;
  for (const face of faces) {
    const [left, top, wide, high] = face.box_px.map((value) => value * zoom);
    const corner = wide / 8;
    for (const [x, dx] of [[left, corner], [left + wide, -corner]]) {
      for (const [y, dy] of [[top, corner], [top + high, -corner]]) {
        stroke(pen, [[x + dx, y], [x, y], [x, y + dy]], face.is_participant ? ACCENT : "#ffffffb0", thin);
      }
    }
    if (!face.arrow) continue;
    const [dx, dy] = face.arrow.map((value) => value * wide * 1.2);
    const barb = Math.min(0.4, (5 * thin) / Math.hypot(dx, dy));
    for (const eye of face.eyes_px) {
      const [x, y] = [eye[0] * zoom + dx, eye[1] * zoom + dy];
      const wing = (side) => [x - barb * (dx + 0.6 * side * dy), y - barb * (dy - 0.6 * side * dx)];
      const path = [[x - dx, y - dy], [x, y], wing(1), [x, y], wing(-1)];
      stroke(pen, path, "#0f141b90", 2.5 * thin);
      stroke(pen, path, face.is_participant ? ACCENT : SOFT, 1.5 * thin);
    }
  }
}

/** Each target has its number, and a line to where the gaze was put. One that was not seen is yellow. */
export function drawMap(canvas, { screen: { px: [width, height] }, targets }, dot) {
  const margin = 16;
  const zoom = (720 - 2 * margin) / width;
  const pen = clear(canvas, 720, Math.round(zoom * height + 2 * margin));
  const place = (point) => point.map((value) => margin + value * zoom);
  pen.beginPath();
  pen.roundRect(0, 0, canvas.width, canvas.height, 18);
  pen.fillStyle = "#0f141b";
  pen.fill();
  for (const { target_px, estimate_px } of targets.filter((target) => target.estimate_px)) {
    stroke(pen, [place(target_px), place(estimate_px)], SOFT, 3);
    disc(pen, place(estimate_px), 5, SOFT);
  }
  Object.assign(pen, { font: "600 25px system-ui", textAlign: "center", textBaseline: "middle" });
  for (const { number, target_px, estimate_px } of targets) {
    disc(pen, place(target_px), 21, estimate_px ? "#303d50" : WARNING);
    pen.fillStyle = estimate_px ? "#eaf0f7" : "#0f141b";
    pen.fillText(number, ...place(target_px));
  }
  if (!dot) return;
  disc(pen, place(dot.point_px), dot.radius_px * zoom, `${ACCENT}30`);
  disc(pen, place(dot.point_px), 9, ACCENT);
}
