// The one table of commands: it binds the keys and the buttons that name a command, and fills the help.
import * as actions from "./label_actions.js";
import { openBrowser } from "./label_browser.js";
import { byId, element, fill, keyCap } from "./label_dom.js";
import { canEdit, redo } from "./label_editor.js";
import { holdSpace, isPressed } from "./label_pointer.js";
import { confirmEmpty, goBack, goForward, putOff } from "./label_route.js";
import { hideLabels, toggleNames } from "./label_stage.js";
import { fit, zoomBy } from "./label_view.js";

const ARROWS = { "←": [-1, 0], "→": [1, 0], "↑": [0, -1], "↓": [0, 1] };
const KEY_NAMES = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
  " ": "Space",
  "=": "+",
};
const DIGITS = [..."1234567890"];

/**
 * `run(key, event)` does it, and `release()` ends what lasts while a key is held. Without `keys`, it is the mouse's.
 * One that `edits` needs an open picture. Only one that `repeats` is run again by a key that is held.
 */
const command = (name, keys, text, run, options) => ({ name, keys, shown: keys, text, run, ...options });
const edit = (name, keys, text, run, options) => command(name, keys, text, run, { edits: true, ...options });
const tool = (name, key, text) => command(name, [key], text, () => actions.chooseTool(name));
const gesture = (shown, text) => ({ keys: [], shown: [], gesture: shown, text });
const repeats = true;

const SECTIONS = {
  Pictures: [
    edit("accept", ["Enter", "E"], "Confirm, and open the next", actions.finishOrAccept),
    edit("nothing", ["N"], "Nothing here: confirm as empty", confirmEmpty),
    command("put-off", ["S"], "Put it off until later", putOff),
    command("back", ["A"], "Back to the one before", goBack),
    command("forward", ["D"], "Forward again", goForward),
    command("browse", ["G"], "All pictures", () => openBrowser()),
    edit("suspect", ["J"], "Show the next suspect", actions.showNextSuspect),
  ],
  Looking: [
    gesture("Wheel", "Zoom; with Shift, go along"),
    gesture("Right-drag", "Pan"),
    command("pan", ["Space"], "Hold, and drag to pan", () => holdSpace(true), { release: () => holdSpace(false) }),
    command("zoom-in", ["+"], "Zoom in", () => zoomBy(1.5), { repeats, duringPress: true }),
    command("zoom-out", ["-"], "Zoom out", () => zoomBy(1 / 1.5), { repeats, duringPress: true }),
    command("fit", ["F"], "Fit the picture", fit),
    edit("close-up", ["Z"], "Zoom to the selection", actions.zoomToSelected),
    command("peek", ["H"], "Hold to hide the labels", () => hideLabels(true), { release: () => hideLabels(false) }),
    command("names", ["L"], "Show or hide names", toggleNames),
    command("brighten", ["I"], "Brighten a dark picture", () => byId("pixels").classList.toggle("bright")),
    command("panels", ["T"], "Show or hide the side panels", () => document.body.classList.toggle("wide")),
    command("help", ["?"], "This help", () => byId("help").showModal()),
  ],
  Classes: [
    command(
      "class",
      DIGITS,
      "Class of the selection, and of what is drawn next",
      (key) => actions.chooseClass(DIGITS.indexOf(key)),
      {
        shown: ["1 … 9", "0"],
      },
    ),
    command("find", ["C"], "Find any class, or add one", () => byId("class-search").focus()),
  ],
  Drawing: [
    tool("box", "B", "Box: drag"),
    tool("oriented", "R", "Oriented box: drag along one side, then click on the opposite one"),
    tool("outline", "P", "Outline: click its corners or trace it, and end on the first"),
    tool("mask", "M", "Mask: click an object, or drag a box. Shift-click adds, and right-click takes away"),
    tool("points", "K", "Keypoints: drag a box, then click each point. Right-click for a hidden one"),
    edit("outline-boxes", ["O"], "Outline the selected boxes, or all", actions.outlineSelected),
    command("cancel", ["Esc"], "Cancel, or select nothing", actions.cancel, { duringPress: true }),
  ],
  Changing: [
    gesture("Click", "Select; again for the one beneath"),
    gesture("Ctrl-drag", "Select several; Ctrl-click for one more"),
    gesture("Drag", "Move or resize the selection. An outline's edge gives a new corner"),
    tool("select", "V", "Move without selecting first"),
    edit("all", ["Ctrl A"], "Select all", actions.selectAll),
    edit("neighbour", ["Q", "W"], "Previous or next object", (key) => actions.selectNeighbour(key === "Q" ? -1 : 1), {
      repeats,
    }),
    edit("delete", ["Delete", "Backspace"], "Delete the selection", actions.deleteSelected, { shown: ["Delete"] }),
    edit("erase", ["X"], "Delete the object, corner or point under the pointer", actions.deleteUnderPointer),
    edit(
      "nudge",
      Object.keys(ARROWS),
      "Nudge, or pan; further with Shift",
      (key, event) => actions.nudge(...ARROWS[key], event.shiftKey),
      {
        repeats,
        shown: ["← ↑ ↓ →"],
      },
    ),
    edit("turn", [",", "."], "Turn an oriented box by 1°", (key) => actions.turnSelected(key === "," ? -1 : 1), {
      repeats,
    }),
    edit("undo", ["Ctrl Z"], "Undo", actions.stepBack, { repeats }),
    edit("redo", ["Ctrl Y", "Ctrl Shift Z"], "Redo", redo, { repeats, shown: ["Ctrl Y"] }),
  ],
};

const COMMANDS = Object.values(SECTIONS).flat();

function keyOf({ key, code, ctrlKey, metaKey, shiftKey }) {
  // By its place where a layout has no Latin letter there, or has its digits under Shift.
  const isByPlace = (/^Key/.test(code) && /^[^ -~]$/.test(key)) || (/^Digit/.test(code) && !"+?".includes(key));
  const name = isByPlace ? code.at(-1) : (KEY_NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key));
  return ctrlKey || metaKey ? `Ctrl ${shiftKey ? "Shift " : ""}${name}` : name;
}

function run(chosen, key, event) {
  if ((chosen.edits && !canEdit()) || (isPressed() && !chosen.duringPress)) return;
  chosen.run(key, event);
}

function pressKey(event) {
  // A dialog that has just closed may have the focus until the next frame.
  const isIn = (selector) => event.target.matches(selector) && !event.target.closest("dialog");
  if (event.altKey || document.querySelector("dialog[open]") || isIn("input")) return;
  const key = keyOf(event);
  const chosen = COMMANDS.find(({ keys }) => keys.includes(key));
  if (!chosen || (isIn("button, summary") && ["Enter", "Space"].includes(key))) return;
  event.preventDefault();
  if (!event.repeat || chosen.repeats) run(chosen, key, event);
}

function helpSection([title, commands]) {
  const row = ({ shown, gesture: mouse, text }) => [
    element("dt", {}, mouse, shown.map(keyCap)),
    element("dd", {}, text),
  ];
  return element("section", {}, element("h3", {}, title), element("dl", {}, commands.flatMap(row)));
}

export function startKeys() {
  addEventListener("keydown", pressKey);
  addEventListener("keyup", (event) => COMMANDS.find(({ keys }) => keys.includes(keyOf(event)))?.release?.());
  addEventListener("blur", () => {
    for (const { release } of COMMANDS) release?.();
  });
  for (const control of document.querySelectorAll("[data-command]")) {
    const chosen = COMMANDS.find(({ name }) => name === control.dataset.command);
    control.title = `${chosen.text} (${chosen.shown[0]})`;
    if (!control.textContent.trim()) control.ariaLabel = chosen.text;
    control.addEventListener("click", (event) => run(chosen, chosen.keys[0], event));
  }
  // A clicked button must not keep the focus, or Enter would press it again.
  addEventListener("mousedown", (event) => {
    if (!event.target.closest("button, summary") || event.target.closest("dialog")) return;
    event.preventDefault();
    document.activeElement?.blur();
  });
  fill(byId("help-keys"), Object.entries(SECTIONS).map(helpSection));
}
