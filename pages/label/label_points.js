// Places an object's keypoints, one click after another.
import { editor, objectOf, replace, update } from "./label_editor.js";
import { pointNames } from "./label_server.js";
import { HIDDEN, VISIBLE, within, withPoint } from "./label_shapes.js";

/** The first point from `start` on that is still to be placed. */
export function placingFrom(object, start) {
  const index = pointNames(object.class).findIndex((_, at) => at >= start && !object.points?.[at]?.[2]);
  return index < 0 ? null : { key: object.key, index };
}

/** An object is selected only while its points are placed, so that a number key afterwards does not change its class. */
export const whilePlacing = (placing) => ({ placing, selection: new Set(placing ? [placing.key] : []) });

export function placePoint(place, visibility) {
  const { key, index, isSingle } = editor.placing;
  const object = objectOf(key);
  const point = [...within(place, editor.picture), visibility];
  const changed = withPoint(object, pointNames(object.class).length, index, point);
  replace([changed], isSingle ? { placing: null } : whilePlacing(placingFrom(changed, index + 1)));
}

export function skipPoint() {
  update(whilePlacing(placingFrom(objectOf(editor.placing.key), editor.placing.index + 1)));
}

export function toggleVisibility(object, index) {
  const [x, y, visibility] = object.points[index];
  replace([{ ...object, points: object.points.with(index, [x, y, visibility === VISIBLE ? HIDDEN : VISIBLE]) }]);
}
