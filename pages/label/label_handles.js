// What can be dragged on an object: its points and vertices, its sides and corners, and the knob that turns it.
// A handle has a `kind`, its `object`, and for some kinds a `side`, or a `part` and an `index`.
import { editor, onlySelected } from "./label_editor.js";
import * as shapes from "./label_shapes.js";
import { view } from "./label_view.js";

// In pixels of the screen.
const REACH = 7;
const KNOB_STALK = 24;
const SNAP_RADIANS = Math.PI / 12;

const SIDES = shapes.vertices([0, -1, 1, 0, 0, 1, -1, 0]);

function pointHandles(object) {
  return (object.points ?? []).flatMap((point, index) =>
    point[2] ? [{ kind: "point", object, index, place: point }] : [],
  );
}

/** Those of the object's shape that are drawn. */
export function shapeHandles(object) {
  if (object.outline) {
    return shapes
      .ringsOf(object)
      .flatMap((ring, part) => ring.map((place, index) => ({ kind: "vertex", object, part, index, place })));
  }
  const frame = shapes.frameOf(object);
  const hasRoom = (side) => frame[side[0] ? 3 : 2] * view.scale > 5 * REACH;
  const handles = [...shapes.CORNERS, ...SIDES.filter(hasRoom)].map((side) => {
    return { kind: "side", object, side, place: shapes.placeOnFrame(frame, side) };
  });
  if (!object.oriented && editor.tool !== "oriented") return handles;
  const place = shapes.pictureFromFrame(frame, [0, -frame[3] / 2 - KNOB_STALK / view.scale]);
  return [...handles, { kind: "knob", object, place, foot: shapes.placeOnFrame(frame, SIDES[0]) }];
}

/** A box's sides can be taken anywhere, and an outline's edges give a new vertex. */
function edgeHandles(object) {
  return shapes.ringsOf(object).flatMap((ring, part) =>
    shapes.edgesOf(ring).map((edge, index) => {
      const own = object.outline ? { kind: "edge", part, index } : { kind: "side", side: SIDES[index] };
      return { ...own, object, edge };
    }),
  );
}

function nearest(handles, place, reach) {
  const gap = (handle) =>
    handle.edge ? shapes.distanceToEdge(place, handle.edge) : shapes.distance(place, handle.place);
  return handles.filter((handle) => gap(handle) <= reach).sort((a, b) => gap(a) - gap(b))[0];
}

export function handleAt(place) {
  const object = onlySelected();
  const reach = REACH / view.scale;
  const withPoints = editor.tool === "points" ? editor.objects : object ? [object] : [];
  const point = nearest(withPoints.flatMap(pointHandles), place, reach);
  if (point || !object) return point;
  // The middle of a small object is left for moving it.
  const [cx, cy, width, height] = shapes.frameOf(object);
  if (!object.outline && shapes.distance(place, [cx, cy]) < Math.min(width, height) / 4) return undefined;
  return nearest(shapeHandles(object), place, reach) ?? nearest(edgeHandles(object), place, reach * 0.6);
}

function splicedOutline({ object, part }, ...splice) {
  return object.outline.with(part, object.outline[part].toSpliced(...splice));
}

/** The handle's object once the handle is at `place`. */
export function dragged(handle, place, snaps) {
  const { kind, object, index } = handle;
  const inside = shapes.within(place, editor.picture);
  if (kind === "point") return { ...object, points: object.points.with(index, [...inside, object.points[index][2]]) };
  if (kind === "vertex") return shapes.withOutline(object, splicedOutline(handle, 2 * index, 2, ...inside));
  if (kind === "edge") return shapes.withOutline(object, splicedOutline(handle, 2 * index + 2, 0, ...inside));
  if (kind === "side") return shapes.resized(object, handle.side, object.oriented ? place : inside);
  const [cx, cy] = shapes.frameOf(object);
  const angle = Math.atan2(place[0] - cx, cy - place[1]);
  return shapes.turned(object, snaps ? Math.round(angle / SNAP_RADIANS) * SNAP_RADIANS : angle);
}

/** The handle's object without that point or vertex. A triangle goes as a whole, and the last one leaves its box. */
export function without(handle) {
  const { kind, object, index } = handle;
  if (kind === "point") return { ...object, points: object.points.with(index, [0, 0, shapes.ABSENT]) };
  const outline = splicedOutline(handle, 2 * index, 2).filter((part) => part.length >= 6);
  return outline.length ? shapes.withOutline(object, outline) : shapes.asPlainBox(object, editor.picture);
}

export function cursorOf({ kind, object, side }) {
  if (kind !== "side") return { knob: "grab", edge: "copy" }[kind] ?? "pointer";
  const eighths = Math.round((Math.atan2(side[1], side[0]) + shapes.frameOf(object)[4]) / (Math.PI / 4));
  return `${["ew", "nwse", "ns", "nesw"].at(eighths % 4)}-resize`;
}
