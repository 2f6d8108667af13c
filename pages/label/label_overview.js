// The small map that shows which part of a zoomed picture is in sight. A click or a drag on it goes there.
import { byId } from "./label_dom.js";
import { editor } from "./label_editor.js";
import { on } from "./label_events.js";
import { freshPen } from "./label_pens.js";
import { clamp } from "./label_shapes.js";
import { centreOn, isInSight, pictureFromScreen, view } from "./label_view.js";

const AREA = 140 * 105;
// A very long picture is stretched across, so that it can be clicked.
const SIDES = [28, 280];

let painted;

function paint({ width, height }) {
  const scale = Math.sqrt(AREA / (width * height));
  const [across, down] = [width, height].map((side) => Math.round(clamp(side * scale, ...SIDES)));
  const canvas = byId("overview-pixels");
  freshPen(canvas, across, down).drawImage(editor.image, 0, 0, across, down);
  Object.assign(canvas.style, { width: `${across}px`, height: `${down}px` });
  painted = editor.image;
}

function showOverview() {
  const { picture, image } = editor;
  byId("zoom").textContent = image ? `${Math.round(100 * view.scale)}%` : "–";
  byId("overview").hidden = !image || isInSight([0, 0, picture.width, picture.height]);
  if (byId("overview").hidden) return;
  if (painted !== image) paint(picture);
  const shares = ([x, y]) => [clamp(x / picture.width, 0, 1), clamp(y / picture.height, 0, 1)];
  const [[left, top], [right, bottom]] = [
    shares(pictureFromScreen([0, 0])),
    shares(pictureFromScreen([view.width, view.height])),
  ];
  byId("overview-sight").style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
}

function follow(event) {
  if (event.buttons !== 1) return;
  const { left, top, width, height } = byId("overview").getBoundingClientRect();
  const { picture } = editor;
  centreOn([((event.clientX - left) / width) * picture.width, ((event.clientY - top) / height) * picture.height]);
}

export function startOverview() {
  on("viewed", showOverview);
  byId("overview").addEventListener("pointermove", follow);
  byId("overview").addEventListener("pointerdown", (event) => {
    byId("overview").setPointerCapture(event.pointerId);
    follow(event);
  });
}
