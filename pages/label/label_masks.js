// Asks the server for the outline of a box or of clicks. One request is under way at a time, so clicks keep their order.
import { marked, notify, notifyOf } from "./label_dom.js";
import { add, editor, objectOf, replace, withKey } from "./label_editor.js";
import { emit, on } from "./label_events.js";
import { pictureAddress, request, server } from "./label_server.js";
import { asPlainBox, objectsAt, within, withOutline } from "./label_shapes.js";

// The first one may wait for the weights, and for the picture to be embedded.
const PATIENCE_SECONDS = 180;

/** What has been asked and not answered: each has a `box` or a `click`, to show meanwhile. */
export const awaited = new Set();

let queue = Promise.resolve();
let prepared;

export const masksAnswered = () => queue;

/** One that is `off` loads at the first request. One that has failed is tried again by a click. */
export const canOutline = () => server.state.outliner.state !== "failed";

const post = (picture, body) =>
  request("POST", pictureAddress(picture.id, "outline"), body, { seconds: PATIENCE_SECONDS });

/** `plan()` runs in its turn, and gives the `object`, whether it `isNew`, and the `box` and `clicks` to ask with. */
function enqueue(shown, plan) {
  const { picture } = editor;
  const isWanted = () => editor.picture === picture && awaited.has(shown);
  const ask = async () => {
    const { object, isNew, box, clicks = [] } = isWanted() ? plan() : {};
    if (!object) return;
    const { outline } = await post(picture, { box, ...(clicks.length && { clicks }) });
    const current = isNew ? object : objectOf(object.key);
    if (!isWanted() || !current) return;
    if (!outline?.length) return notify("No object was found there. Try another place, or drag a box around it.");
    const prompt = { key: object.key, box, clicks };
    if (isNew) add(withOutline(current, outline), { prompt });
    else replace([withOutline(current, outline)], { prompt });
  };
  awaited.add(shown);
  emit("edited");
  queue = queue
    .then(ask)
    .catch((error) => {
      // The others would fail for the same reason.
      awaited.clear();
      notifyOf(error);
    })
    .finally(() => {
      awaited.delete(shown);
      emit("edited");
    });
}

const clickAt = (place, isInside) => [...within(place, editor.picture), isInside];

export function maskFromClick(place) {
  const [object, click] = [withKey({ class: editor.classIndex }), clickAt(place, true)];
  // A second click that did not wait for the first one's mask must not make a twin.
  const isOutlined = () => objectsAt(editor.objects, place, 1)[0]?.outline;
  enqueue({ click }, () => (isOutlined() ? {} : { object, isNew: true, clicks: [click] }));
}

export function maskFromBox(box) {
  const object = withKey({ class: editor.classIndex });
  enqueue({ box }, () => ({ object, isNew: true, box }));
}

export function outlineObjects(objects) {
  for (const object of objects) {
    const { box } = asPlainBox(object, editor.picture);
    enqueue({ box }, () => ({ object: objectOf(object.key), box }));
  }
}

/** Adds a place to the latest mask or to the `chosen` object, or takes it away. */
export function refineMask(place, isInside, chosen) {
  const click = clickAt(place, isInside);
  enqueue({ click }, () => {
    const isLatest = !chosen || chosen.key === editor.prompt?.key;
    const prompt = isLatest ? editor.prompt : { ...asPlainBox(chosen, editor.picture), clicks: [] };
    if (prompt) return { object: objectOf(prompt.key), box: prompt.box, clicks: [...prompt.clicks, click] };
    notify(marked("Click an object first, or select one with `Ctrl` and a click.", "kbd"));
    return {};
  });
}

export function cancelMasks() {
  awaited.clear();
  emit("edited");
}

on("opened", () => awaited.clear());

// Embedding a picture takes seconds, so it starts before the first click, but only for those who use this tool.
on("edited state", () => {
  if (editor.tool !== "mask" || !editor.image || prepared === editor.picture || !canOutline()) return;
  prepared = editor.picture;
  // A click will say what is wrong.
  post(editor.picture, {}).catch(() => {});
});
