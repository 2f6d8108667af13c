// Paints the picture, and over it the labels and whatever is being drawn.
import { byId } from "./label_dom.js";
import { editor, isModelDraft, objectOf, onlySelected } from "./label_editor.js";
import { emit, on } from "./label_events.js";
import { shapeHandles } from "./label_handles.js";
import { awaited } from "./label_masks.js";
import { colourOf, drawDot, drawLines, drawObject, drawTag, drawText, freshPen, tagBox } from "./label_pens.js";
import { pointer } from "./label_pointer.js";
import { classOf, pointNames, server } from "./label_server.js";
import { frameThrough, ringsOf, withFrame } from "./label_shapes.js";
import { closesOutline } from "./label_sketch.js";
import { pictureFromScreen, screenFromPicture, view } from "./label_view.js";

// With more objects than this in sight, lines are thin, and only the one under the pointer is named.
const CROWD = 30;
const LONGEST_TAG = 28;
const SUSPECT_COLOUR = "#ffffff";

const looks = { hidesLabels: false, showsNames: true };

export function hideLabels(isHidden) {
  looks.hidesLabels = isHidden;
  emit("pointed");
}

export function toggleNames() {
  looks.showsNames = !looks.showsNames;
  emit("pointed");
}

const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

const screenRings = (object) => ringsOf(object).map((ring) => ring.map(screenFromPicture));

const shortened = (name) => ([...name].length > LONGEST_TAG ? `${[...name].slice(0, LONGEST_TAG).join("")}…` : name);

function paintPicture() {
  const pen = freshPen(byId("pixels"), view.width, view.height);
  const { image, picture } = editor;
  if (!image) return;
  const [width, height] = [picture.width * view.scale, picture.height * view.scale];
  Object.assign(pen, { imageSmoothingEnabled: width < 6 * image.naturalWidth, imageSmoothingQuality: "high" });
  pen.drawImage(image, view.x, view.y, width, height);
}

/** A name that would cover another, or dwarf its object, waits for the pointer. */
function paintNames(pen, objects, emphasisOf) {
  const taken = [];
  const showsAll = looks.showsNames && objects.length <= CROWD && server.state.classes.length > 1;
  const named = objects.toReversed().flatMap((object) => {
    const isDraft = isModelDraft(object);
    const isWanted = object.key === pointer.hovered || object.key === onlySelected()?.key;
    if (!isWanted && !showsAll) return [];
    const score = isDraft && emphasisOf(object) ? ` ${Math.round(100 * object.score)}%` : "";
    const text = shortened(classOf(object.class).name) + score;
    const [x, y] = screenRings(object)
      .flat()
      .reduce((top, place) => (place[1] < top[1] - 0.01 ? place : top));
    const place = [x - 1, y - (editor.selection.has(object.key) ? 7 : 2)];
    const box = tagBox(pen, text, place);
    const isTooSmall = 1.5 * (object.box[2] - object.box[0]) * view.scale < box[2] - box[0];
    if (!isWanted && (isTooSmall || taken.some((other) => overlap(box, other)))) return [];
    taken.push(box);
    return [[text, place, colourOf(object.class), isDraft]];
  });
  for (const tag of named.reverse()) drawTag(pen, ...tag);
}

function paintHandles(pen, object) {
  const handles = shapeHandles(object);
  for (const { kind, place, foot } of handles) {
    if (foot) drawLines(pen, [[foot, place].map(screenFromPicture)], "#fff", { width: 1, isClosed: false });
    const radius = { knob: 5.5, side: 3.5, vertex: handles.length > 40 ? 2.5 : 3.5 }[kind];
    drawDot(pen, screenFromPicture(place), radius, "#fff", undefined, kind === "side");
  }
}

function paintPointNumbers(pen, { points = [] }) {
  for (const [index, point] of points.entries()) {
    const [x, y] = screenFromPicture(point);
    if (point[2]) drawText(pen, `${index + 1}`, [x + 7, y - 5]);
  }
}

function paintObjects(pen) {
  const sight = [...pictureFromScreen([0, 0]), ...pictureFromScreen([view.width, view.height])];
  const changed = new Map(pointer.changed.map((object) => [object.key, object]));
  const emphasisOf = ({ key }) => (editor.selection.has(key) ? 2 : Number(key === pointer.hovered));
  const objects = editor.objects
    .map((object) => changed.get(object.key) ?? object)
    .filter(({ box }) => overlap(box, sight))
    .sort((a, b) => emphasisOf(a) - emphasisOf(b));
  for (const object of objects) {
    const style = {
      isDraft: isModelDraft(object),
      emphasis: emphasisOf(object),
      isThin: objects.length > CROWD,
      isAmongSeveral: editor.selection.size > 1,
    };
    drawObject(pen, object, screenFromPicture, style);
  }
  if (!changed.size && !editor.placing) paintNames(pen, objects, emphasisOf);
  const chosen = onlySelected();
  if (!chosen) return;
  if (!editor.placing) paintHandles(pen, changed.get(chosen.key) ?? chosen);
  if (looks.showsNames) paintPointNumbers(pen, changed.get(chosen.key) ?? chosen);
}

function paintSuspects(pen) {
  for (const [index, { box }] of (editor.picture.suspects ?? []).entries()) {
    const [[x1, y1], [x2, y2]] = [screenFromPicture(box), screenFromPicture(box.slice(2))];
    if (!overlap([x1, y1, x2, y2], [0, 0, view.width, view.height])) continue;
    drawLines(pen, ringsOf({ box: [x1 - 6, y1 - 6, x2 + 6, y2 + 6] }), SUSPECT_COLOUR, { width: 2, dash: [2, 4] });
    drawTag(pen, `Suspect ${index + 1}`, [x1 - 7, Math.min(y2 + 26, view.height)], SUSPECT_COLOUR);
  }
}

function paintSketch(pen) {
  const { kind, key, places } = editor.sketch;
  const colour = colourOf(objectOf(key)?.class ?? editor.classIndex);
  const next = pointer.screen ? [pictureFromScreen(pointer.screen)] : [];
  const all = [...places, ...next];
  if (kind === "oriented" && all.length === 3) {
    drawLines(pen, screenRings(withFrame({}, frameThrough(...all))), colour, { fill: 0.14 });
  } else drawLines(pen, [all.map(screenFromPicture)], colour, { isClosed: false, fill: 0.14 });
  const closes = next.length && closesOutline(next[0]);
  for (const [index, place] of places.entries()) {
    drawDot(pen, screenFromPicture(place), index ? 3 : closes ? 7 : 4.5, index ? colour : "#fff");
  }
}

function paintPrompts(pen) {
  const clicks = [...(editor.prompt?.clicks ?? []), ...[...awaited].flatMap(({ click }) => (click ? [click] : []))];
  for (const { box } of awaited) if (box) drawLines(pen, screenRings({ box }), "#fff", { width: 1, fill: 0.15 });
  for (const click of clicks) {
    const [x, y] = screenFromPicture(click);
    drawDot(pen, [x, y], 7, click[2] ? "#12805c" : "#d12d3a", "#fff");
    pen.fillStyle = "#fff";
    pen.fillRect(x - 3.5, y - 0.75, 7, 1.5);
    if (click[2]) pen.fillRect(x - 0.75, y - 3.5, 1.5, 7);
  }
}

function paintPointer(pen) {
  const [x, y] = pointer.screen;
  const { placing, tool } = editor;
  const point = placing
    ? { ...placing, object: objectOf(placing.key) }
    : pointer.handle?.kind === "point" && pointer.handle;
  if (point) {
    const name = pointNames(point.object.class)[point.index] ?? "";
    drawTag(pen, shortened(name), [x + 12, y - 8], colourOf(point.object.class), true);
  } else if (["box", "points"].includes(tool) && byId("overlay").style.cursor === "crosshair") {
    // Guides show where a box will touch its object.
    for (const [offset, fillStyle] of ["rgb(255 255 255 / 60%)", "rgb(0 0 0 / 25%)"].entries()) {
      pen.fillStyle = fillStyle;
      pen.fillRect(0, Math.floor(y) + offset, view.width, 1);
      pen.fillRect(Math.floor(x) + offset, 0, 1, view.height);
    }
  }
}

function paintOverlay() {
  const pen = freshPen(byId("overlay"), view.width, view.height);
  if (!editor.image) return;
  if (!looks.hidesLabels) {
    paintSuspects(pen);
    paintObjects(pen);
    paintPrompts(pen);
  }
  if (pointer.screen) paintPointer(pen);
  if (editor.sketch) paintSketch(pen);
  if (pointer.box) drawLines(pen, screenRings({ box: pointer.box }), colourOf(editor.classIndex), { fill: 0.1 });
  if (pointer.marquee) drawLines(pen, screenRings({ box: pointer.marquee }), "#fff", { width: 1, fill: 0.12 });
}

/** Paints at most once for each frame. */
function inNextFrame(paint) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      paint();
    });
  };
}

export function startStage() {
  on("viewed", inNextFrame(paintPicture));
  on("viewed edited pointed state", inNextFrame(paintOverlay));
}
