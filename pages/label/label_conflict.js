// Asks what to do with a change that the server refused, with both versions side by side.
import { byId, counted, fill, marked } from "./label_dom.js";
import { drawObject, freshPen } from "./label_pens.js";
import { loadImage } from "./label_server.js";

const [WIDTH, HEIGHT] = [320, 220];

function showVersion(whose, picture, image, objects, isConfirmed) {
  const pen = freshPen(byId(`${whose}-preview`), WIDTH, HEIGHT);
  const scale = Math.min(WIDTH / picture.width, HEIGHT / picture.height);
  const project = ([x, y]) => [
    WIDTH / 2 + (x - picture.width / 2) * scale,
    HEIGHT / 2 + (y - picture.height / 2) * scale,
  ];
  if (image) pen.drawImage(image, ...project([0, 0]), picture.width * scale, picture.height * scale);
  for (const object of objects) drawObject(pen, object, project, { isThin: true });
  byId(`${whose}-summary`).textContent =
    `${counted(objects.length, "object")}, ${isConfirmed ? "confirmed" : "not confirmed"}`;
}

/** Only a button ends it, since either answer loses something. */
function answerOf(dialog) {
  return new Promise((resolve) => {
    const show = () => {
      dialog.showModal();
      // An Enter that was meant for the picture must not answer.
      dialog.querySelector("h2").focus();
    };
    dialog.returnValue = "";
    dialog.onclose = () => (dialog.returnValue ? resolve(dialog.returnValue === "mine") : show());
    show();
  });
}

/** Resolves to whether the change is to be sent again. */
export async function askWhoseToKeep(change, { picture, message }) {
  if (picture?.name !== change.name) {
    byId("refused-name").textContent = change.name;
    fill(byId("refused-reason"), marked(picture ? "Another picture has taken its place." : message));
    return answerOf(byId("refused"));
  }
  const image = await loadImage(picture.id);
  byId("conflict-name").textContent = picture.name;
  showVersion("mine", picture, image, change.labels.objects, change.labels.confirmed);
  showVersion("theirs", picture, image, picture.objects, picture.status === "confirmed");
  return answerOf(byId("conflict"));
}
