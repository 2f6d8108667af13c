// What keys and buttons do to the labels and the tools.
import { marked, notify } from "./label_dom.js";
import { editor, objectOf, onlySelected, remove, replace, select, selected, undo, update } from "./label_editor.js";
import { without } from "./label_handles.js";
import { awaited, cancelMasks, outlineObjects } from "./label_masks.js";
import { cancelGesture, isPressed, pointer } from "./label_pointer.js";
import { skipPoint, whilePlacing } from "./label_points.js";
import { accept } from "./label_route.js";
import { classOf, pointNames, server } from "./label_server.js";
import * as shapes from "./label_shapes.js";
import { finishSketch, shortenSketch } from "./label_sketch.js";
import { bringIntoSight, panBy, view, zoomTo } from "./label_view.js";

export function chooseTool(tool) {
  update({ tool, sketch: null, placing: null, prompt: null });
}

/** For the selected objects, and for those that are drawn next. */
export function chooseClass(classIndex) {
  if (classIndex >= server.state.classes.length) return;
  update({ classIndex });
  if (editor.isLeaving) return;
  const count = pointNames(classIndex).length;
  const others = selected().filter((object) => object.class !== classIndex);
  const changed = others.map((object) => shapes.withPointCount({ ...object, class: classIndex }, count));
  replace(changed, { placing: null });
  if (others.some(({ points }) => points?.slice(count).some((point) => point[2]))) {
    notify(
      `“${classOf(classIndex).name}” has fewer points, so some were removed. `,
      marked("`Ctrl Z` brings them back.", "kbd"),
    );
  }
}

export function outlineSelected() {
  const targets = editor.selection.size ? selected() : editor.objects;
  const boxes = targets.filter((object) => !object.outline);
  if (boxes.length) outlineObjects(boxes);
  else notify("There is no box to outline.");
}

export function finishOrAccept() {
  if (editor.sketch) finishSketch();
  else if (editor.placing) update(whilePlacing(null));
  else accept();
}

export function cancel() {
  const { sketch } = editor;
  if (isPressed()) cancelGesture();
  else if (awaited.size) cancelMasks();
  else if (!sketch) select([]);
  if (editor.sketch) update({ sketch: null });
}

export const stepBack = () => (editor.sketch ? shortenSketch() : undo());

export function deleteUnderPointer() {
  if (editor.placing) skipPoint();
  else if (["point", "vertex"].includes(pointer.handle?.kind)) replace([without(pointer.handle)]);
  else if (objectOf(pointer.hovered)) remove([objectOf(pointer.hovered)]);
}

export function deleteSelected() {
  if (editor.sketch) shortenSketch();
  else if (editor.selection.size) remove(selected());
  else deleteUnderPointer();
}

export const selectAll = () => select(editor.objects.map(({ key }) => key));

export function selectNeighbour(step) {
  const { objects } = editor;
  const index = objects.indexOf(onlySelected());
  const next = objects.at(index < 0 ? Math.min(step, 0) : (index + step) % objects.length);
  if (!next) return;
  select([next.key]);
  bringIntoSight(next.box);
}

/** Moves the selection by pixels, or with none the view. */
export function nudge(dx, dy, isFar) {
  const pixels = isFar ? 10 : 1;
  const share = isFar ? 0.8 : 0.2;
  if (editor.selection.size) replace(shapes.moved(selected(), [dx * pixels, dy * pixels], editor.picture));
  else panBy(-dx * share * view.width, -dy * share * view.height);
}

export function turnSelected(degrees) {
  const turnable = selected().filter((object) => object.oriented || (editor.tool === "oriented" && !object.outline));
  replace(turnable.map((object) => shapes.turned(object, shapes.frameOf(object)[4] + (degrees * Math.PI) / 180)));
}

export function zoomToSelected() {
  const objects = editor.selection.size ? selected() : [objectOf(pointer.hovered)].filter(Boolean);
  if (objects.length) zoomTo(shapes.boxAround(objects.flatMap(({ box }) => shapes.vertices(box))));
}

function iou(a, b) {
  const [width, height] = [0, 1].map((i) => Math.max(0, Math.min(a[i + 2], b[i + 2]) - Math.max(a[i], b[i])));
  return (width * height) / (shapes.areaOf({ box: a }) + shapes.areaOf({ box: b }) - width * height);
}

/** The label that a suspect is about. There is none where a label may be missing. */
export function objectOfSuspect({ box }) {
  return editor.objects
    .filter((object) => iou(object.box, box) > 0.5)
    .sort((a, b) => iou(b.box, box) - iou(a.box, box))[0];
}

let shownSuspect;

export function showSuspect(suspect) {
  shownSuspect = suspect;
  const object = objectOfSuspect(suspect);
  select(object ? [object.key] : []);
  zoomTo(suspect.box);
}

export function showNextSuspect() {
  const suspects = editor.picture.suspects ?? [];
  if (suspects.length) showSuspect(suspects[(suspects.indexOf(shownSuspect) + 1) % suspects.length]);
}
