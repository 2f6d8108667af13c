// Which part of the picture the stage shows. The screen is measured in CSS pixels from the stage's corner.
import { byId } from "./label_dom.js";
import { editor } from "./label_editor.js";
import { emit, on } from "./label_events.js";
import { clamp } from "./label_shapes.js";

const MARGIN = 18;
const MOST_SCALE = 40;

export const view = { scale: 1, x: 0, y: 0, width: 0, height: 0, isFitted: true };

export const screenFromPicture = ([x, y]) => [x * view.scale + view.x, y * view.scale + view.y];

export const pictureFromScreen = ([x, y]) => [(x - view.x) / view.scale, (y - view.y) / view.scale];

const scaleToFit = (width, height) =>
  Math.max(1e-4, Math.min((view.width - 2 * MARGIN) / width, (view.height - 2 * MARGIN) / height));

const fittedScale = () => scaleToFit(editor.picture.width, editor.picture.height);

/** Shows a `place` of the picture at a place of the `screen`, as nearly as keeps the picture in sight. */
function show(wantedScale, place, screen = [view.width / 2, view.height / 2]) {
  if (!editor.picture) return;
  const scale = clamp(wantedScale, Math.min(1, fittedScale() / 2), Math.max(MOST_SCALE, fittedScale()));
  const offset = (axis, side) => {
    const inSight = Math.min(view[side] / 3, editor.picture[side] * scale);
    return clamp(screen[axis] - place[axis] * scale, inSight - editor.picture[side] * scale, view[side] - inSight);
  };
  Object.assign(view, { scale, x: offset(0, "width"), y: offset(1, "height"), isFitted: false });
  emit("viewed");
}

export function fit() {
  if (editor.picture) show(fittedScale(), [editor.picture.width / 2, editor.picture.height / 2]);
  view.isFitted = true;
  emit("viewed");
}

export function zoomBy(factor, screen = [view.width / 2, view.height / 2]) {
  show(view.scale * factor, pictureFromScreen(screen), screen);
}

export const panBy = (dx, dy) => show(view.scale, pictureFromScreen([0, 0]), [dx, dy]);

export const centreOn = (place) => show(view.scale, place);

/** Shows a box with its surroundings. */
export function zoomTo([x1, y1, x2, y2]) {
  const scale = Math.min(scaleToFit(2.5 * (x2 - x1), 2.5 * (y2 - y1)), Math.max(8, fittedScale()));
  if (scale <= fittedScale()) fit();
  else show(scale, [(x1 + x2) / 2, (y1 + y2) / 2]);
}

export function isInSight([x1, y1, x2, y2]) {
  const [[left, top], [right, bottom]] = [screenFromPicture([x1, y1]), screenFromPicture([x2, y2])];
  return left >= -1 && top >= -1 && right <= view.width + 1 && bottom <= view.height + 1;
}

export function bringIntoSight(box) {
  if (!isInSight(box)) centreOn([(box[0] + box[2]) / 2, (box[1] + box[3]) / 2]);
}

export function startView() {
  const measure = () => {
    Object.assign(view, { width: byId("stage").clientWidth, height: byId("stage").clientHeight });
    if (view.isFitted) fit();
    else emit("viewed");
  };
  new ResizeObserver(measure).observe(byId("stage"));
  measure();
  on("opened", fit);
}
