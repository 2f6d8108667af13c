// Draws objects and marks on a canvas. `project` takes a place in the picture to the canvas's CSS pixels.
import { classOf } from "./label_server.js";
import { ringsOf, VISIBLE } from "./label_shapes.js";

// Light enough for dark lettering, and for any picture once they have a dark rim.
const COLOURS = "#2ee6a6 #ffc933 #ff6fb5 #4db8ff #ff8a47 #b79bff #b8ee3c #ff6b6b #4fe8f0 #f0a8ff".split(" ");
const INK = "#10141b";
const RIM = "rgb(0 0 0 / 45%)";
const TAG_HEIGHT = 17;

/** Beyond the first ten, hues are a golden angle apart. */
export const colourOf = (index) => COLOURS[index] ?? `hsl(${(index * 137.508) % 360} 85% ${62 + (index % 3) * 7}%)`;

/** Sizes a canvas for the display's own pixels, and clears it. */
export function freshPen(canvas, width, height) {
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width + 1, height + 1);
  return Object.assign(pen, {
    lineJoin: "round",
    font: "600 11px Inter, system-ui, sans-serif",
    textBaseline: "middle",
  });
}

export function drawLines(pen, lines, colour, { width = 2, dash = [], fill = 0, isClosed = true, glows = false } = {}) {
  pen.beginPath();
  for (const line of lines) {
    for (const [index, [x, y]] of line.entries()) pen[index ? "lineTo" : "moveTo"](x, y);
    if (isClosed) pen.closePath();
  }
  if (fill) Object.assign(pen, { fillStyle: colour, globalAlpha: fill }).fill();
  pen.globalAlpha = 1;
  if (glows) Object.assign(pen, { strokeStyle: "#fff", lineWidth: width + 4 }).stroke();
  pen.setLineDash(dash);
  Object.assign(pen, { strokeStyle: RIM, lineWidth: width + 1.5 }).stroke();
  Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke();
  pen.setLineDash([]);
}

export function drawDot(pen, [x, y], radius, inside, rim = INK, isSquare = false) {
  pen.beginPath();
  pen.roundRect(x - radius, y - radius, 2 * radius, 2 * radius, isSquare ? 1.5 : radius);
  Object.assign(pen, { fillStyle: inside, strokeStyle: rim, lineWidth: 1.5 }).fill();
  pen.stroke();
}

/** The box of a tag whose lower left corner is at a place, or as near as keeps it on the canvas. */
export function tagBox(pen, text, [x, y]) {
  const width = pen.measureText(text).width + 10;
  const left = Math.max(0, Math.min(x, pen.canvas.width / devicePixelRatio - width));
  const top = Math.max(0, y - TAG_HEIGHT);
  return [left, top, left + width, top + TAG_HEIGHT];
}

export function drawTag(pen, text, place, colour, isHollow = false) {
  const [x1, y1, x2, y2] = tagBox(pen, text, place);
  pen.beginPath();
  pen.roundRect(x1, y1, x2 - x1, y2 - y1, 3);
  Object.assign(pen, { fillStyle: isHollow ? "rgb(16 20 27 / 82%)" : colour }).fill();
  Object.assign(pen, { fillStyle: isHollow ? colour : INK }).fillText(text, x1 + 5, (y1 + y2) / 2 + 0.5);
}

export function drawText(pen, text, [x, y]) {
  Object.assign(pen, { strokeStyle: INK, lineWidth: 3 }).strokeText(text, x, y);
  Object.assign(pen, { fillStyle: "#fff" }).fillText(text, x, y);
}

function drawPoints(pen, object, project, radius) {
  const colour = colourOf(object.class);
  const isPlaced = (index) => object.points[index]?.[2];
  const edges = (classOf(object.class).edges ?? []).filter((edge) => edge.every(isPlaced));
  const lines = edges.map((edge) => edge.map((index) => project(object.points[index])));
  drawLines(pen, lines, colour, { width: 1.25, isClosed: false });
  for (const point of object.points) {
    if (point[2]) drawDot(pen, project(point), radius, ...(point[2] === VISIBLE ? [colour, INK] : [INK, colour]));
  }
}

/**
 * A draft is dashed. The `emphasis` is 0, or 1 under the pointer, or 2 where it is selected.
 * In a crowd, or among several that are selected, that alone would not show, so it also glows.
 */
export function drawObject(
  pen,
  object,
  project,
  { isDraft = false, emphasis = 0, isThin = false, isAmongSeveral = false } = {},
) {
  const rings = ringsOf(object).map((ring) => ring.map(project));
  drawLines(pen, rings, colourOf(object.class), {
    width: emphasis ? 2.5 : isThin ? 1.6 : 2,
    dash: isDraft ? (isThin ? [5, 3] : [7, 5]) : [],
    fill: (object.outline ? 0.18 : isThin ? 0.1 : 0) + (emphasis === 1 && !object.points ? 0.12 : 0),
    glows: emphasis > 0 && (isThin || isAmongSeveral),
  });
  if (object.points) drawPoints(pen, object, project, emphasis ? 4.5 : isThin ? 2.5 : 3.5);
}
