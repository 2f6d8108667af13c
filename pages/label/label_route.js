// Which picture comes next: the server's choice, the following one of a list, or one that was open before.
import { button, clearNotice, counted, marked, notify, notifyOf } from "./label_dom.js";
import { commit, editor, isModelDraft, openInEditor, undo, update, withoutScore } from "./label_editor.js";
import { on } from "./label_events.js";
import { masksAnswered } from "./label_masks.js";
import { flush, outbox } from "./label_saving.js";
import { listPictures, loadImage, pictureAddress, Refusal, refreshState, request, server } from "./label_server.js";
import { recall, remember, uniqueName } from "./label_storage.js";

const TRAIL_KEPT = 200;
const STORAGE_KEY = `lanner-label:${location.pathname}`;

/**
 * `trail` has the ids that this tab has opened, and `position` is the open one's, or the length where none is open.
 * `list` has the `status`, `index` and `total` of the list that is being gone through.
 */
export const route = {
  tab: uniqueName(),
  trail: [],
  position: 0,
  list: null,
  ...recall("sessionStorage", STORAGE_KEY),
};

const getPicture = (id) => request("GET", pictureAddress(id));

/** Opens what `find()` gives: a `picture`, and the members of `route` that change with it. */
async function go(find) {
  if (editor.isLeaving) return;
  update({ isLeaving: true, sketch: null });
  try {
    await masksAnswered();
    await flush();
    const unsaved = [...outbox.changes];
    const { picture, ...members } = await find();
    if (picture === undefined) return;
    const image = picture && (await loadImage(picture.id));
    const change = unsaved.findLast(({ id }) => id === picture?.id);
    if (change) {
      const { objects, confirmed } = change.labels;
      Object.assign(picture, { objects, revision: change.revision, status: confirmed ? "confirmed" : "draft" });
    }
    remember("sessionStorage", STORAGE_KEY, Object.assign(route, members));
    openInEditor(picture, image);
    refreshState();
    return true;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    notifyOf(error);
  } finally {
    update({ isLeaving: false });
  }
}

function appended(picture, list = null) {
  const earlier = route.trail.filter((id) => id !== picture?.id).slice(-TRAIL_KEPT);
  return { picture, list, trail: picture ? [...earlier, picture.id] : earlier, position: earlier.length };
}

const inTrail = async (position) => ({ picture: await getPicture(route.trail[position]), position });

async function chosenByServer(skip) {
  const picture = await request("POST", "next", { tab: route.tab, skip });
  if (picture && picture.id === skip) notify("No other picture is left.");
  return appended(picture);
}

async function followingInList() {
  const { status } = route.list;
  // A picture that was dealt with has left its list or gone to the front, so as many remain behind it as before.
  const { total } = await listPictures(status, 0, 1);
  const index = Math.max(0, route.list.index + 1 + total - route.list.total);
  const [next] = (await listPictures(status, index, 1)).pictures;
  if (next) return appended(await getPicture(next.id), { status, index, total });
  notify("That was the last of this list.");
  return chosenByServer();
}

function following(skip) {
  if (route.position + 1 < route.trail.length) return inTrail(route.position + 1);
  return route.list ? followingInList() : chosenByServer(skip);
}

async function preceding() {
  if (route.position > 0) return inTrail(route.position - 1);
  const { pictures } = await listPictures("confirmed", 0, Math.min(route.trail.length + 1, TRAIL_KEPT));
  const earlier = pictures.find(({ id }) => !route.trail.includes(id));
  if (earlier) return { picture: await getPicture(earlier.id), trail: [earlier.id, ...route.trail], position: 0 };
  notify("There is no earlier picture.");
  return {};
}

export const goBack = () => go(preceding);

export const putOff = () => go(() => following(editor.picture && !editor.confirmed ? editor.picture.id : undefined));

export const canGoForward = () => route.position + 1 < route.trail.length || Boolean(route.list) || editor.confirmed;

export const goForward = () => canGoForward() && go(following);

export const leaveList = () => go(chosenByServer);

export const openFromList = (id, list) => go(async () => appended(await getPicture(id), list));

/** `objects()` gives what to confirm, once the last mask has come. The picture stays open until that is on disk. */
function confirmAndGo(objects) {
  clearNotice();
  return go(async () => {
    const wanted = objects();
    if (!editor.confirmed || wanted.length !== editor.objects.length) commit({ objects: wanted, confirmed: true });

    const picture = Object.assign(editor.picture, { isGivenUp: false });
    return (await flush()) && !picture.isGivenUp ? following() : {};
  });
}

export async function accept() {
  await masksAnswered();
  // One press too many must not teach the model that a picture is empty.
  if (editor.objects.length || editor.picture?.status !== "new") confirmAndGo(() => editor.objects.map(withoutScore));
  else notify(marked("Nothing is labelled yet. If there is nothing to label, press `N`.", "kbd"));
}

let warnedOf;

export async function confirmEmpty() {
  const own = editor.objects.filter((object) => !isModelDraft(object));
  if (own.length && warnedOf !== editor.objects) {
    warnedOf = editor.objects;
    return notify(
      marked(`This picture has ${counted(own.length, "label")}. Press \`N\` again to confirm it as empty.`, "kbd"),
    );
  }
  const { id } = editor.picture;
  const takeBack = async () => {
    clearNotice();
    if (await go(async () => appended(await getPicture(id)))) undo();
  };
  if (await confirmAndGo(() => [])) notify("Confirmed as empty.", button("Undo", takeBack));
}

let isStarted = false;

/** After a reload, the same picture opens again. */
async function resume() {
  const isResumed = route.position < route.trail.length && (await go(() => inTrail(route.position)));
  isStarted = Boolean(isResumed || (await go(chosenByServer)));
}

export async function startRoute() {
  on("given-up", async (id) => {
    const { picture } = editor;
    if (picture?.id !== id) return;
    picture.isGivenUp = true;
    try {
      const theirs = await getPicture(id);
      if (editor.picture === picture) openInEditor(theirs, editor.image);
    } catch (error) {
      notifyOf(error);
    }
  });
  await resume();
  on("state", () => !isStarted && !server.trouble && !editor.picture && !editor.isLeaving && resume());
}
