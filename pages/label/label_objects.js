// The panel of the open picture: its suspects, what is selected, and the list of its objects.
import { objectOfSuspect, outlineSelected, showSuspect } from "./label_actions.js";
import { editClass } from "./label_class_forms.js";
import {
  button,
  byId,
  capitalised,
  counted,
  element,
  fill,
  icon,
  keyCap,
  marked,
  onlyIfChanged,
  swatch,
} from "./label_dom.js";
import {
  add,
  commit,
  editor,
  isModelDraft,
  remove,
  replace,
  select,
  selected,
  update,
  withKey,
} from "./label_editor.js";
import { emit, on } from "./label_events.js";
import { without } from "./label_handles.js";
import { canOutline } from "./label_masks.js";
import { colourOf } from "./label_pens.js";
import { pointer } from "./label_pointer.js";
import { placingFrom, toggleVisibility } from "./label_points.js";
import { classOf, pointNames, server } from "./label_server.js";
import { asPlainBox, frameOf, isPlainBox, VISIBLE } from "./label_shapes.js";
import { startSketch } from "./label_sketch.js";
import { bringIntoSight } from "./label_view.js";

const named = (text) => element("span", { className: "name", title: text }, text);

function suspectCard(suspect, index) {
  const addLabel = () => {
    const object = withKey({ class: suspect.class ?? editor.classIndex, box: suspect.box });
    add(object, { selection: new Set([object.key]) });
  };
  return element(
    "div",
    { className: "remark" },
    element("b", {}, `Suspect ${index + 1}`),
    element("p", {}, marked(capitalised(suspect.reason))),
    element(
      "div",
      { className: "buttons" },
      button("Show", () => showSuspect(suspect), { title: "Show the next suspect (J)" }),
      !objectOfSuspect(suspect) && button("Add this box", addLabel),
    ),
  );
}

function pointRow(object, name, index) {
  const visibility = object.points?.[index]?.[2];
  const isNext = editor.placing?.key === object.key && editor.placing.index === index;
  const place = () => update({ placing: { key: object.key, index, isSingle: true } });
  const toggle = {
    className: "quiet",
    title: visibility === VISIBLE ? "Visible: make it hidden" : "Hidden: make it visible",
  };
  const clear = () => replace([without({ kind: "point", object, index })]);
  return element(
    "li",
    { className: isNext ? "current" : visibility ? "" : "absent" },
    button([element("span", { className: "figure" }, index + 1), named(name)], place, {
      className: "row",
      title: "Place this point",
    }),
    visibility > 0 && [
      button(icon("cross"), clear, { className: "quiet on-hover", title: "Remove this point" }),
      button(icon(visibility === VISIBLE ? "eye" : "eye-off"), () => toggleVisibility(object, index), toggle),
    ],
  );
}

function description(object) {
  const [, , width, height, angle] = frameOf(object);
  return [
    `${Math.round(width)} × ${Math.round(height)}`,
    object.oriented && `${Math.round((angle * 180) / Math.PI)}°`,
    object.outline?.length > 1 && counted(object.outline.length, "part"),
    isModelDraft(object) && `draft, ${Math.round(100 * object.score)}% sure`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function selectionCard(objects) {
  const only = objects.length === 1 ? objects[0] : null;
  const names = only ? pointNames(only.class) : [];
  const placing = only && !editor.placing && placingFrom(only, 0);
  const toBoxes = () => replace(objects.map((object) => asPlainBox(object, editor.picture)));
  const buttons = [
    button(["Class", keyCap("C")], () => byId("class-search").focus()),
    button("Delete", () => remove(objects)),
    placing && button("Place points", () => update({ placing })),
    canOutline() && objects.some(({ outline }) => !outline) && button(["Outline", keyCap("O")], outlineSelected),
    only && button(only.outline ? "Draw a part" : "Draw outline", () => startSketch("outline", only.key)),
    !objects.every(isPlainBox) && button("Plain box", toBoxes),
    only && !names.length && editor.tool === "points" && button("Name its points", () => editClass(only.class)),
  ];
  return [
    element(
      "h2",
      {},
      only ? [swatch(colourOf(only.class)), named(classOf(only.class).name)] : `${objects.length} selected`,
    ),
    only && element("p", { className: "soft" }, description(only)),
    !editor.placing && element("div", { className: "buttons" }, buttons),
    names.length > 0 &&
      element(
        "ul",
        { className: "list", id: "points" },
        names.map((name, index) => pointRow(only, name, index)),
      ),
  ];
}

function objectRow(object) {
  const { key } = object;
  const choose = ({ shiftKey, ctrlKey, metaKey }) => {
    const others = shiftKey || ctrlKey || metaKey ? [...editor.selection] : [];
    const keys = editor.objects.map((one) => one.key);
    const ends = [key, ...others].map((one) => keys.indexOf(one));
    if (shiftKey) select(keys.slice(Math.min(...ends), Math.max(...ends) + 1));
    else select(others.includes(key) ? others.filter((other) => other !== key) : [...others, key]);
    bringIntoSight(object.box);
  };
  const point = (hovered) => () => emit("pointed", Object.assign(pointer, { hovered }));
  const mark = swatch(colourOf(object.class));
  mark.classList.toggle("draft", isModelDraft(object));
  const score = isModelDraft(object) && element("span", { className: "figure" }, `${Math.round(100 * object.score)}%`);
  return element(
    "li",
    { className: editor.selection.has(key) ? "current" : "", onmouseenter: point(key), onmouseleave: point(null) },
    button([mark, named(classOf(object.class).name), score], choose, { className: "row" }),
    button(icon("cross"), () => remove([object]), { className: "quiet on-hover", title: "Delete" }),
  );
}

const revealObject = onlyIfChanged(() =>
  byId("objects").querySelector(".current")?.scrollIntoView({ block: "nearest" }),
);

function showPanel() {
  const { objects, picture } = editor;
  const drafts = objects.filter(isModelDraft).length;
  const scrolled = byId("points")?.scrollTop ?? 0;
  fill(byId("suspects"), picture?.suspects?.map(suspectCard));
  fill(byId("selection"), editor.selection.size > 0 && selectionCard(selected()));
  byId("points")?.scrollTo(0, scrolled);
  byId("points")?.querySelector(".current")?.scrollIntoView({ block: "nearest" });
  fill(byId("objects"), objects.map(objectRow));
  revealObject([...editor.selection]);
  byId("object-count").textContent =
    drafts && drafts < objects.length
      ? `${objects.length}, with ${counted(drafts, "draft")}`
      : drafts
        ? counted(drafts, "draft")
        : objects.length || "";
  byId("no-objects").hidden = objects.length > 0 || !picture;
  byId("no-objects").textContent = editor.confirmed ? "Confirmed as empty." : "None yet.";
  byId("unconfirm").hidden = !editor.confirmed;
}

export function startObjects() {
  const showFor = onlyIfChanged(showPanel);
  on("edited", showPanel);
  on("state", () =>
    showFor(
      canOutline(),
      server.state.classes.map(({ name, points }) => [name, points]),
    ),
  );
  on("edited", () => {
    byId("picture-panel").inert = editor.isLeaving || !editor.image;
  });
  byId("unconfirm").addEventListener("click", () => commit({ confirmed: false }));
}
