// What surrounds the stage: the tools, the picture's name, the progress, whether all is saved, and a hint.

import { LISTS, openBrowser } from "./label_browser.js";
import { editClass } from "./label_class_forms.js";
import { button, byId, capitalised, counted, element, fill, icon, marked, number, onlyIfChanged } from "./label_dom.js";
import { editor, isModelDraft, objectOf, onlySelected } from "./label_editor.js";
import { on } from "./label_events.js";
import { awaited, canOutline } from "./label_masks.js";
import { canGoForward, leaveList, route } from "./label_route.js";
import { flush, outbox } from "./label_saving.js";
import { classOf, pointNames, refreshState, server } from "./label_server.js";

const control = (name) => document.querySelector(`[data-command="${name}"]`);

const keyed = (text) => marked(text, "kbd");

const strong = (text) => element("b", {}, text);

function maskHint() {
  const { state, message } = server.state.outliner;
  if (!canOutline()) return [keyed("Masks cannot be made, but `P` draws an outline: "), marked(message)];
  if (state === "loading") return marked(message || "The model that outlines is loading.");
  if (editor.prompt || onlySelected())
    return keyed("`Shift`-click adds to it, and right-click takes away. A click starts the next.");
  return ["Click a ", strong(classOf(editor.classIndex).name), ", or drag a box around it."];
}

function sketchHint({ kind, places }) {
  if (kind === "oriented") return "Now click on the opposite side.";
  return keyed(
    places.length < 3
      ? "Click its corners. `Esc` cancels."
      : "Click the first corner or press `Enter` to finish. `Backspace` takes one back.",
  );
}

function selectionHint(object) {
  if (object?.points) return keyed("Drag a point. Right-click makes it hidden or visible, and `X` removes it.");
  if (object?.outline)
    return keyed("Drag a corner, or an edge for a new one. `X` removes the corner under the pointer.");
  if (object?.oriented) return keyed("Drag it, its sides, or the knob that turns it. A number key changes its class.");
  return keyed(`Drag to move${object ? " or resize" : ""}. A number key changes the class, and \`Delete\` deletes.`);
}

function hint() {
  const { tool, sketch, placing, classIndex } = editor;
  if (awaited.size)
    return keyed(`Outlining${awaited.size > 1 ? `, with ${awaited.size} to go` : ""}… \`Esc\` cancels.`);
  if (placing) {
    const name = pointNames(objectOf(placing.key).class)[placing.index];
    return ["Click ", strong(name), keyed(". Right-click if it is hidden, `X` skips it, and `Esc` stops.")];
  }
  if (sketch) return sketchHint(sketch);
  if (tool === "mask") return maskHint();
  if (editor.selection.size) return selectionHint(onlySelected());
  if (tool === "points" && !pointNames(classIndex).length) {
    return [
      strong(classOf(classIndex).name),
      " has no points yet. ",
      button("Name them", () => editClass(classIndex), { className: "link" }),
    ];
  }
  if (!editor.past.length && editor.objects.some(isModelDraft)) {
    return keyed("Dashed shapes are the model’s drafts. Click one to mend it, or point at it and press `X`.");
  }
  if (tool === "select") return "Drag an object to move it, or drag around several.";
  const [before, after] = {
    box: ["Drag a box around each ", ". A click selects."],
    oriented: ["Drag along one side of each ", ". A click selects."],
    outline: ["Click the corners of each ", ", or trace it. `Ctrl`-click selects."],
    points: ["Drag a box around each ", ", and then click its points."],
  }[tool];
  return [before, strong(classOf(classIndex).name), keyed(after)];
}

const drawHint = onlyIfChanged((_, parts) => {
  fill(byId("hint"), parts).title = byId("hint").textContent;
});

function showHint() {
  const parts = [editor.image && server.state.classes.length ? hint() : []].flat(Infinity);
  drawHint([editor.classIndex, parts.map((part) => part.textContent ?? part)], parts);
}

const showList = onlyIfChanged((list) => {
  const label = list && `${LISTS[list.status].title}: ${number(list.total - list.index)} left`;
  const title = "Leave this list, and let the model choose the next picture";
  fill(byId("list"), list && button([label, icon("cross")], leaveList, { className: "chip", title }));
});

function showPicture() {
  const { picture, image, confirmed, objects } = editor;
  const status = picture?.status === "new" && objects.length ? "draft" : (picture?.status ?? "");
  document.title = picture ? `${picture.name} – Lanner` : "Lanner";
  Object.assign(byId("picture-name"), {
    textContent: picture?.name ?? "",
    title: picture ? `${picture.name}, ${picture.width} × ${picture.height}` : "",
  });
  Object.assign(byId("status"), {
    className: `chip ${status}`,
    textContent: capitalised(status),
    hidden: !picture,
  });
  byId("split").hidden = picture?.split !== "val";
  showList(route.list);
  document.body.ariaBusy = editor.isLeaving;
  for (const tool of byId("tools").children) tool.ariaPressed = tool.dataset.command === editor.tool;
  control("undo").disabled = !editor.past.length && !editor.sketch;
  control("redo").disabled = !editor.future.length;
  control("forward").disabled = !canGoForward();
  control("accept").disabled = control("nothing").disabled = !image;
  control("put-off").disabled = !picture || confirmed;
  byId("accept-label").textContent = editor.sketch || editor.placing ? "Finish shape" : confirmed ? "Next" : "Confirm";
}

const drawEmpty = onlyIfChanged((isEmpty, name, { pictures, confirmed, drafts, suspects }) => {
  const left = pictures - confirmed;
  const show = (label, status) => button(label, () => openBrowser(status));
  const [mark, title, text, ...buttons] = name
    ? ["picture", "This picture cannot be shown", [strong(name), keyed(" may be damaged or gone. `S` puts it off.")]]
    : left
      ? [
          "check",
          "No picture is left to offer",
          `Left out: ${counted(left, "picture")}. Near copies are not offered, nor is what cannot be read or is open in another tab.`,
          show("Show them", drafts ? "draft" : "new"),
        ]
      : [
          "check",
          "Every picture is confirmed",
          "The final model can now be trained.",
          show("Look through them", "confirmed"),
        ];
  if (suspects && !name) buttons.push(show(`Check ${counted(suspects, "suspect")}`, "suspect"));
  fill(
    byId("empty"),
    isEmpty && [
      icon(mark),
      element("h2", {}, title),
      element("p", {}, text),
      element("div", { className: "buttons" }, buttons),
    ],
  );
});

let hasOpened = false;

function showProgress() {
  const { counts, folder } = server.state;
  fill(byId("progress-text"), strong(number(counts.confirmed)), ` of ${number(counts.pictures)} confirmed`);
  Object.assign(byId("progress"), { max: counts.pictures || 1, value: counts.confirmed });
  byId("saved").title = `Labels are saved in ${folder}`;
  Object.assign(byId("suspect-count"), { textContent: counted(counts.suspects, "suspect"), hidden: !counts.suspects });
  drawEmpty(hasOpened && !editor.image, editor.picture?.name, counts);
}

const drawTrouble = onlyIfChanged((reason, status, waiting, isKept) => {
  const retry = () => flush().then(refreshState);
  const keeping = `Your changes to ${counted(waiting, "picture")} are kept in this ${isKept ? "browser" : "tab, so leave it open"}, and will be saved as soon as they can be.`;
  const words = [403, 404].includes(status)
    ? "Lanner no longer answers at this address. Open the one that `lanner label` printed last."
    : reason;
  fill(
    byId("trouble"),
    reason && [
      element("p", {}, waiting > 0 && strong("Not saved. "), marked(words), waiting > 0 && ` ${keeping}`),
      button("Try now", retry),
    ],
  );
});

function showSaving() {
  const waiting = outbox.changes.length;
  const trouble = waiting ? outbox.trouble : server.trouble;
  const [state, text] = waiting ? (trouble ? ["failed", "Not saved"] : ["learning", "Saving"]) : ["ready", "Saved"];
  Object.assign(byId("saved"), { className: `state ${state}`, textContent: text });
  drawTrouble(trouble?.message, trouble?.status, waiting, outbox.isKept);
}

export function startBars() {
  on("opened", () => {
    hasOpened = true;
  });
  on("edited", showPicture);
  on("edited state", showHint);
  on("opened state", showProgress);
  on("saving", showSaving);
  byId("suspect-count").addEventListener("click", () => openBrowser("suspect"));
}
