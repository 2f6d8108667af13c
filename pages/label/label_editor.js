// The open picture: its labels with their history, and what the person has chosen. Every change goes through `commit`.
import { emit, on } from "./label_events.js";
import { save } from "./label_saving.js";
import { pointNames } from "./label_server.js";
import { sameLabels, withPointCount } from "./label_shapes.js";

const STEPS_KEPT = 200;
const HISTORIES_KEPT = 50;

export const editor = {
  picture: null,
  image: null,
  /** Never changed in place. Each has a `key`, which only this page knows. */
  objects: [],
  confirmed: false,
  past: [],
  future: [],
  /** Keys. */
  selection: new Set(),
  classIndex: 0,
  tool: "box",
  /** While another picture is on its way, nothing can be changed. */
  isLeaving: false,
  /** An oriented box or an outline that takes more clicks: its `kind`, its `places`, and the `key` that it is for, if any. */
  sketch: null,
  /** The `key` of an object, and the `index` of its point that the next click places. */
  placing: null,
  /** The `key` of the latest mask, and the `box` and `clicks` that made it. */
  prompt: null,
};

const histories = new Map();
let lastKey = 0;

export const withKey = (object) => ({ ...object, key: ++lastKey });

export const canEdit = () => Boolean(editor.image) && !editor.isLeaving;

export const objectOf = (key) => editor.objects.find((object) => object.key === key);

export const selected = () => editor.objects.filter(({ key }) => editor.selection.has(key));

export const onlySelected = () => (editor.selection.size === 1 ? selected()[0] : undefined);

export const isModelDraft = (object) => typeof object.score === "number";

export const withoutScore = ({ score: _, ...object }) => object;

/** Sets members of `editor` other than its labels. */
export function update(members) {
  Object.assign(editor, members);
  emit("edited");
}

export const select = (keys) => update({ selection: new Set(keys), placing: null, prompt: null });

/**
 * `picture` is null where none is left. A picture that is opened again unchanged has its history still.
 * One with suspects counts as unconfirmed, so that they stay until all have been seen.
 */
export function openInEditor(picture, image) {
  if (editor.picture) {
    const { objects, confirmed, past, future } = editor;
    histories.delete(editor.picture.id);
    histories.set(editor.picture.id, { objects, confirmed, past, future });
    if (histories.size > HISTORIES_KEPT) histories.delete(histories.keys().next().value);
  }
  const labels = { objects: picture?.objects.map(withKey) ?? [], confirmed: picture?.status === "confirmed" };
  const earlier = histories.get(picture?.id);
  Object.assign(editor, earlier && sameLabels(earlier, labels) ? earlier : { ...labels, past: [], future: [] });
  Object.assign(editor, { picture, image, selection: new Set(), sketch: null, placing: null, prompt: null });
  emit("opened");
  emit("edited");
}

function saveLabels() {
  const objects = editor.objects.map(({ key: _, ...object }) =>
    withPointCount(object, pointNames(object.class).length),
  );
  editor.picture.status = editor.confirmed ? "confirmed" : "draft";
  save(editor.picture, { objects, confirmed: editor.confirmed });
}

function step() {
  const { objects, confirmed, placing, prompt } = editor;
  return { objects, confirmed, placing, prompt };
}

function apply(members) {
  Object.assign(editor, members);
  editor.selection = new Set([...editor.selection].filter(objectOf));
  if (!objectOf(editor.placing?.key)) editor.placing = null;
  if (!objectOf(editor.prompt?.key)) editor.prompt = null;
  saveLabels();
  emit("edited");
}

/** One step of the history, which is saved at once. `members` has `objects` or `confirmed`, and may have others. */
export function commit(members) {
  apply({ ...members, past: [...editor.past.slice(1 - STEPS_KEPT), step()], future: [] });
}

export const add = (object, members) => commit({ objects: [...editor.objects, object], ...members });

/** Puts each in the place of the object with its key. What a person has changed is no longer the model's draft. */
export function replace(changed, members) {
  const byKey = new Map(changed.map((object) => [object.key, withoutScore(object)]));
  if (byKey.size) commit({ objects: editor.objects.map((object) => byKey.get(object.key) ?? object), ...members });
}

export function remove(unwanted) {
  if (unwanted.length) commit({ objects: editor.objects.filter((object) => !unwanted.includes(object)) });
}

function travel(from, to) {
  if (!editor[from].length) return;
  const then = editor[from].at(-1);
  const placing = editor.placing && then.placing;
  apply({ ...then, placing, [from]: editor[from].slice(0, -1), [to]: [...editor[to], step()] });
}

export const undo = () => travel("past", "future");

export const redo = () => travel("future", "past");

on("saved", (id, { revision }) => {
  if (editor.picture?.id === id) editor.picture.revision = revision;
});
