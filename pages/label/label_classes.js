// The list of classes, and the field that finds or adds one.
import { chooseClass } from "./label_actions.js";
import { editClass } from "./label_class_forms.js";
import { button, byId, element, fill, icon, keyCap, notifyOf, number, onlyIfChanged, swatch } from "./label_dom.js";
import { editor } from "./label_editor.js";
import { on } from "./label_events.js";
import { colourOf } from "./label_pens.js";
import { changeState, server } from "./label_server.js";

let highlighted = 0;

/** The classes whose names hold the text, the best first, and then a new one of that name, which has no `index`. */
function choices() {
  const text = byId("class-search").value.trim();
  const wanted = text.toLowerCase();
  const rank = ({ name }) =>
    name === text ? 3 : Number(name.toLowerCase() === wanted) + Number(name.toLowerCase().startsWith(wanted));
  const found = server.state.classes
    .map(({ name, count }, index) => ({ name, count, index }))
    .filter(({ name }) => name.toLowerCase().includes(wanted))
    .sort((a, b) => rank(b) - rank(a));
  return text && !found.some(({ name }) => name.toLowerCase() === wanted) ? [...found, { name: text }] : found;
}

async function choose({ name, index }) {
  byId("class-search").blur();
  try {
    if (index === undefined) await changeState("POST", "classes", { name });
    chooseClass(index ?? server.state.classes.length - 1);
  } catch (error) {
    notifyOf(error);
  }
}

function row(choice, isCurrent) {
  const { name, count, index } = choice;
  const label = (text) => element("span", { className: "name", title: name }, text);
  const parts =
    index === undefined
      ? [icon("plus"), label(`Add “${name}”`)]
      : [
          swatch(colourOf(index)),
          label(name),
          element("span", { className: "figure", title: "Confirmed objects" }, count > 0 && number(count)),
          index < 10 && keyCap(`${(index + 1) % 10}`),
        ];
  const rename = { className: "quiet on-hover", title: "Rename it, or name its points", ariaLabel: `Change ${name}` };
  return element(
    "li",
    { className: isCurrent ? "current" : "" },
    button(parts, () => choose(choice), { className: "row" }),
    index !== undefined && button(icon("pencil"), () => editClass(index), rename),
  );
}

const reveal = onlyIfChanged(() => byId("classes").querySelector(".current")?.scrollIntoView({ block: "nearest" }));

const draw = onlyIfChanged((shown, current) => {
  fill(
    byId("classes"),
    shown.map((choice, at) => row(choice, at === current)),
  );
  reveal(current, shown.length);
});

function showClasses() {
  draw(choices(), document.activeElement === byId("class-search") ? highlighted : editor.classIndex);
}

function pressKey(event) {
  const shown = choices();
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing || (!step && !["Enter", "Escape"].includes(event.key))) return;
  event.preventDefault();
  if (step) highlighted = (highlighted + step + shown.length) % shown.length;
  else if (event.key === "Enter" && shown[highlighted]) choose(shown[highlighted]);
  else event.target.blur();
  showClasses();
}

export function startClasses() {
  const search = byId("class-search");
  const restart = () => {
    highlighted = search.value ? 0 : editor.classIndex;
    showClasses();
  };
  search.addEventListener("keydown", pressKey);
  search.addEventListener("focus", restart);
  search.addEventListener("input", restart);
  search.addEventListener("blur", () => {
    search.value = "";
    showClasses();
  });
  // The field keeps the focus, and so the list its rows, until a click on one is over.
  byId("classes").addEventListener("mousedown", (event) => {
    event.preventDefault();
    event.stopPropagation();
  });
  byId("add-class").addEventListener("click", () => editClass());
  on("state edited", showClasses);
}
