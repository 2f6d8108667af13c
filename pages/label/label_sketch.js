// Shapes that take several clicks: an oriented box, and an outline.
import { add, editor, objectOf, replace, update, withKey } from "./label_editor.js";
import { distance, frameThrough, hasSize, withFrame, within, withOutline } from "./label_shapes.js";
import { view } from "./label_view.js";

// In pixels of the screen.
const CLOSING_REACH = 8;
const LEAST_EDGE = 3;

const gapOnScreen = (a, b) => distance(a, b) * view.scale;

export function closesOutline(place) {
  const { kind, places } = editor.sketch;
  return kind === "outline" && places.length >= 3 && gapOnScreen(place, places[0]) <= CLOSING_REACH;
}

/** With a `key`, the outline becomes a part of that object. */
export function startSketch(kind, key) {
  update({ tool: kind, sketch: { kind, key, places: [] }, selection: new Set(), placing: null, prompt: null });
}

/** Keeps the shape if it is one. */
export function finishSketch() {
  const { kind, key, places } = editor.sketch;
  update({ sketch: null });
  if (places.length < 3) return;
  const owner = objectOf(key);
  const object = owner ?? withKey({ class: editor.classIndex });
  const made =
    kind === "oriented"
      ? withFrame(object, frameThrough(...places))
      : withOutline(object, [...(object.outline ?? []), places.flat()]);
  if (!hasSize(made)) return;
  if (owner) replace([made]);
  else add(made);
}

/** Passes over a place that is nearer to the last than `leastEdge`, as the second of a double click is. */
export function extendSketch(wanted, leastEdge = LEAST_EDGE) {
  const { kind, places } = editor.sketch;
  const place = kind === "outline" ? within(wanted, editor.picture) : wanted;
  if (places.length && gapOnScreen(place, places.at(-1)) < leastEdge) return;
  update({ sketch: { ...editor.sketch, places: [...places, place] } });
  if (kind === "oriented" && places.length === 2) finishSketch();
}

export function shortenSketch() {
  const places = editor.sketch.places.slice(0, -1);
  update({ sketch: places.length ? { ...editor.sketch, places } : null });
}
