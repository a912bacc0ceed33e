// Arrows over the preview, and the small map of the screen.

const ACCENT = "#3fd0b6";
const SOFT = "#9dabbe";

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
        stroke(pen, [[x + dx, y], [x, y], [x, y + dy]], "#ffffffb0", thin);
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
      stroke(pen, path, ACCENT, 1.5 * thin);
    }
  }
}

export function drawMap(canvas, { screen_px: [width, height], checks }, dot) {
  const pen = clear(canvas, 720, Math.round((720 * height) / width));
  const place = (point) => point.map((value) => (value * 720) / width);
  pen.beginPath();
  pen.roundRect(0, 0, canvas.width, canvas.height, 18);
  pen.fillStyle = "#0f141b";
  pen.fill();
  for (const { target_px, estimate_px } of checks) {
    disc(pen, place(target_px), 9, SOFT);
    disc(pen, place(target_px), 6, "#0f141b");
    if (!estimate_px) continue;
    stroke(pen, [place(target_px), place(estimate_px)], SOFT, 2);
    disc(pen, place(estimate_px), 4, SOFT);
  }
  if (!dot) return;
  disc(pen, place(dot.point_px), (dot.radius_px * 720) / width, `${ACCENT}30`);
  disc(pen, place(dot.point_px), 9, ACCENT);
}
