// The forms that name classes and their points: the first screen, and the one for a single class.
import { chooseClass, chooseTool } from "./label_actions.js";
import { byId, counted, element, fill, marked, notifyOf } from "./label_dom.js";
import { changeState, classOf, listPictures, pictureAddress, pointNames, server } from "./label_server.js";

const namesIn = (text, separator) =>
  text
    .split(separator)
    .map((name) => name.trim())
    .filter(Boolean);

/** Shows a dialog until `submit(fields)` has succeeded. What it throws is shown in the form. */
function showForm(dialog, submit) {
  const form = dialog.querySelector("form");
  const problem = fill(form.querySelector(".problem"));
  let isBusy = false;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    try {
      await submit(form.elements);
      dialog.close();
    } catch (error) {
      fill(problem, marked(error.message));
    }
    isBusy = false;
  };
  dialog.showModal();
}

/** Without an index, it adds one. */
export function editClass(index) {
  const isNew = index === undefined;
  const before = isNew ? { name: "", points: [] } : { name: classOf(index).name, points: pointNames(index) };
  const fields = byId("class-dialog").querySelector("form").elements;
  byId("class-title").textContent = isNew ? "Add a class" : "Change this class";
  fields.name.value = before.name;
  fields.points.value = before.points.join("\n");
  showForm(byId("class-dialog"), async () => {
    const [name, points] = [fields.name.value.trim(), namesIn(fields.points.value, "\n")];
    if (points.length < before.points.length) {
      throw new Error(
        `This class has ${counted(before.points.length, "point")}. They can be renamed, but not removed.`,
      );
    }
    const changes = {
      ...(name !== before.name && { name }),
      ...(points.join("\n") !== before.points.join("\n") && { points }),
    };
    if (isNew) {
      await changeState("POST", "classes", changes);
      chooseClass(server.state.classes.length - 1);
    } else if (Object.keys(changes).length) await changeState("PUT", `classes/${index}`, changes);
  });
  fields.name.select();
}

async function showSomePictures() {
  const { pictures } = await listPictures("new", 0, 5);
  fill(
    byId("welcome-pictures"),
    pictures.map(({ id, name }) => element("img", { src: pictureAddress(id, "thumbnail"), alt: name })),
  );
}

export function welcome() {
  showSomePictures().catch(notifyOf);
  byId("welcome-count").textContent = counted(server.state.counts.pictures, "picture");
  showForm(byId("welcome"), async (fields) => {
    const names = namesIn(fields.names.value, ",");
    const points = fields.tool.value === "points" ? namesIn(fields.points.value, ",") : null;
    if (!names.length) throw new Error("Name at least one thing to look for.");
    if (points && !points.length) throw new Error("Name the points, in the order in which you will click them.");
    for (const name of names) {
      if (server.state.classes.some((known) => known.name === name)) continue;
      await changeState("POST", "classes", { name, ...(points && { points }) });
    }
    chooseTool(fields.tool.value);
  });
  // Nothing can be drawn without a class.
  byId("welcome").onclose = () => server.state.classes.length || byId("welcome").showModal();
}
