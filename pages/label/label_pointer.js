// What the mouse does on the picture. A press begins a gesture, which may have `click`, `drag` and `drop`.
import { byId } from "./label_dom.js";
import { add, canEdit, editor, onlySelected, replace, select, selected, update, withKey } from "./label_editor.js";
import { emit, on } from "./label_events.js";
import { cursorOf, dragged, handleAt, without } from "./label_handles.js";
import { maskFromBox, maskFromClick, outlineObjects, refineMask } from "./label_masks.js";
import { placePoint, placingFrom, toggleVisibility, whilePlacing } from "./label_points.js";
import * as shapes from "./label_shapes.js";
import { closesOutline, extendSketch, finishSketch, startSketch } from "./label_sketch.js";
import { panBy, pictureFromScreen, view, zoomBy } from "./label_view.js";

// In pixels of the screen.
const LEAST_DRAG = 4;
const LINE_REACH = 3;
const TRACED_EDGE = 12;

/** What is shown before it is committed: the `changed` objects, and the `box` that is drawn or the `marquee` that selects. */
export const pointer = { screen: null, hovered: null, handle: null, changed: [], box: null, marquee: null };

let gesture = null;
let isSpaceDown = false;

export const isPressed = () => gesture !== null;

const objectsAt = (place) => shapes.objectsAt(editor.objects, place, LINE_REACH / view.scale);

const isSelected = ({ key }) => editor.selection.has(key);

const keysOf = (objects) => objects.map(({ key }) => key);

/** Another click in the same place takes the next object beneath. */
function selectAt(place) {
  const under = objectsAt(place);
  const next = under[(under.indexOf(onlySelected()) + 1) % under.length];
  select(next ? [next.key] : []);
}

function toggleAt(place) {
  const [top] = objectsAt(place);
  if (top) select(keysOf(isSelected(top) ? selected().filter((other) => other !== top) : [...selected(), top]));
}

function panning(click) {
  return { click, pans: true, drag: (_, [dx, dy]) => panBy(dx, dy) };
}

function changing(change, click) {
  return {
    click,
    drag: (place, _, event) => Object.assign(pointer, { changed: change(place, event) }),
    drop: () => pointer.changed.every(shapes.hasSize) && replace(pointer.changed),
  };
}

function moving(objects, start) {
  const change = ([x, y]) => shapes.moved(objects, [x - start[0], y - start[1]], editor.picture);
  return changing(change, selectAt);
}

function selecting(start, kept, click) {
  const isEnclosed = (object) => {
    const [[x, y], [x1, y1, x2, y2]] = [shapes.frameOf(object), pointer.marquee];
    return x >= x1 && x <= x2 && y >= y1 && y <= y2;
  };
  return {
    click,
    drag: (place) => Object.assign(pointer, { marquee: shapes.boxAround([start, place]) }),
    drop: () => select(keysOf([...kept, ...editor.objects.filter(isEnclosed)])),
  };
}

function boxing(start, take, click = selectAt) {
  const corner = (place) => shapes.within(place, editor.picture);
  return {
    click,
    drag: (place) => Object.assign(pointer, { box: shapes.boxAround([corner(start), corner(place)]) }),
    drop() {
      if (!shapes.hasSize({ box: pointer.box })) return;
      select([]);
      take(pointer.box);
    },
  };
}

function sketching(kind, start, click) {
  const begin = () => {
    if (!editor.sketch) startSketch(kind);
    extendSketch(start);
  };
  let hasBegun = false;
  return {
    click: click ?? (() => (editor.sketch && closesOutline(start) ? finishSketch() : begin())),
    drag(place) {
      if (!hasBegun && (kind === "outline" || !editor.sketch)) begin();
      hasBegun = true;
      if (kind === "outline") extendSketch(place, TRACED_EDGE);
    },
    drop: (place) => (closesOutline(place) ? finishSketch() : extendSketch(place)),
  };
}

function addBox(box) {
  const object = withKey({ class: editor.classIndex, box });
  add(object, editor.tool === "points" ? whilePlacing(placingFrom(object, 0)) : {});
}

function clickForMask(place) {
  const [top] = objectsAt(place);
  if (top?.outline) return selectAt(place);
  select([]);
  if (top) outlineObjects([top]);
  else if (shapes.distance(place, shapes.within(place, editor.picture)) === 0) maskFromClick(place);
}

function clickForPoints(place) {
  selectAt(place);
  const object = onlySelected();
  if (object && !object.points?.some((point) => point[2])) update({ placing: placingFrom(object, 0) });
}

function rightClick(place) {
  const handle = handleAt(place);
  if (editor.placing) placePoint(place, shapes.HIDDEN);
  else if (editor.sketch) finishSketch();
  else if (handle?.kind === "point") toggleVisibility(handle.object, handle.index);
  else if (editor.tool === "mask") refineMask(place, false, onlySelected());
  else if (handle?.kind === "vertex") replace([without(handle)]);
}

function gestureAt(place, event) {
  const { tool, sketch, placing } = editor;
  if (event.button === 1 || isSpaceDown) return panning();
  if (event.button === 2) return panning(rightClick);
  if (placing) {
    const put = (at) => placePoint(at, event.shiftKey ? shapes.HIDDEN : shapes.VISIBLE);
    return { click: put, drop: put };
  }
  if (sketch) return sketching(sketch.kind, place);
  if (event.ctrlKey || event.metaKey) return selecting(place, selected(), toggleAt);
  if (tool === "mask" && (event.shiftKey || event.altKey)) {
    const refine = () => refineMask(place, !event.altKey, onlySelected());
    return { click: refine, drop: refine };
  }
  const handle = handleAt(place);
  if (handle) {
    // What was taken a little beside its handle must not jump.
    const [dx, dy] = handle.place ? [handle.place[0] - place[0], handle.place[1] - place[1]] : [0, 0];
    const change = ([x, y], { shiftKey }) => [dragged(handle, [x + dx, y + dy], shiftKey)];
    return changing(change, handle.kind === "side" ? selectAt : () => select([handle.object.key]));
  }
  if (event.shiftKey) return selecting(place, selected(), toggleAt);
  const under = objectsAt(place);
  if (under.some(isSelected)) return moving(selected(), place);
  if (tool === "select") return under.length ? moving([under[0]], place) : selecting(place, [], selectAt);
  if (tool === "outline") return sketching(tool, place);
  if (tool === "oriented") return sketching(tool, place, selectAt);
  if (tool === "mask") return boxing(place, maskFromBox, clickForMask);
  return boxing(place, addBox, tool === "points" ? clickForPoints : selectAt);
}

function cursorOver(under) {
  if (gesture?.pans || isSpaceDown) return gesture ? "grabbing" : "grab";
  if (pointer.handle) return cursorOf(pointer.handle);
  if (under.some(isSelected) || (editor.tool === "select" && under.length)) return "move";
  return editor.tool === "select" && !editor.placing ? "default" : "crosshair";
}

function hover() {
  if (!gesture || gesture.pans) {
    const place =
      pointer.screen && editor.image && !editor.sketch && !editor.placing && pictureFromScreen(pointer.screen);
    const under = place ? objectsAt(place) : [];
    pointer.handle = place ? handleAt(place) : null;
    pointer.hovered = (pointer.handle?.object ?? under[0])?.key;
    byId("overlay").style.cursor = cursorOver(under);
  }
  emit("pointed");
}

export function cancelGesture() {
  gesture = null;
  Object.assign(pointer, { changed: [], box: null, marquee: null });
  hover();
}

export function holdSpace(isDown) {
  isSpaceDown = isDown;
  hover();
}

function screenOf({ clientX, clientY }) {
  const { left, top } = byId("stage").getBoundingClientRect();
  return [clientX - left, clientY - top];
}

function press(event) {
  if (gesture || !canEdit() || event.button > 2) return;
  document.activeElement?.blur();
  event.target.setPointerCapture(event.pointerId);
  pointer.screen = screenOf(event);
  const start = pictureFromScreen(pointer.screen);
  gesture = { ...gestureAt(start, event), start, pressedAt: pointer.screen, lastAt: pointer.screen, isDrag: false };
  hover();
}

function move(event) {
  const screen = screenOf(event);
  pointer.screen = screen;
  if (gesture && (gesture.isDrag || shapes.distance(screen, gesture.pressedAt) >= LEAST_DRAG)) {
    const step = [screen[0] - gesture.lastAt[0], screen[1] - gesture.lastAt[1]];
    Object.assign(gesture, { isDrag: true, lastAt: screen });
    gesture.drag?.(pictureFromScreen(screen), step, event);
  }
  hover();
}

function release(event) {
  if (!gesture) return;
  move(event);
  if (gesture.isDrag) gesture.drop?.(pictureFromScreen(pointer.screen));
  else gesture.click?.(gesture.start);
  cancelGesture();
}

function turnWheel(event) {
  event.preventDefault();
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 32;
  const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
  // A touchpad's pinch comes as a wheel with Ctrl, in small steps.
  const perPixel = event.ctrlKey && Math.abs(dy) < 50 ? 0.01 : 0.002;
  const isTall = editor.picture && editor.picture.height / view.height > editor.picture.width / view.width;
  if (event.shiftKey) panBy(...(isTall ? [0, -(dx || dy)] : [-(dx || dy), 0]));
  else if (Math.abs(dx) > Math.abs(dy)) panBy(-dx, 0);
  else zoomBy(Math.exp(-dy * perPixel), screenOf(event));
}

export function startPointer() {
  const listen = (name, listener) => byId("overlay").addEventListener(name, listener, { passive: false });
  listen("pointerdown", press);
  listen("pointermove", move);
  listen("pointerup", release);
  listen("pointercancel", cancelGesture);
  listen("wheel", turnWheel);
  listen("mousedown", (event) => event.preventDefault());
  listen("contextmenu", (event) => event.preventDefault());
  listen("dblclick", () => editor.sketch?.kind === "outline" && editor.sketch.places.length >= 3 && finishSketch());
  listen("pointerleave", () => {
    pointer.screen = null;
    hover();
  });
  on("edited viewed", hover);
  on("opened", cancelGesture);
}
