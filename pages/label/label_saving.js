// Sends each change to the server: in order, one at a time, and only the latest of each picture.
// A change stays in the browser's storage until it is on disk.
import { emit } from "./label_events.js";
import { pictureAddress, refreshState, request, server } from "./label_server.js";
import { sameLabels } from "./label_shapes.js";
import { forget, recall, remember, storedKeys, uniqueName } from "./label_storage.js";

const RETRY_MS = 2000;
const FORMAT_VERSION = 1;

/**
 * A change has its picture's `id`, `name` and `revision`, the `labels` to save, and those that were `sent` without a
 * sure answer. `trouble` is why the first one waits, and `isKept` whether a reload would find them.
 */
export const outbox = { changes: [], trouble: null, isKept: true };

let askWhoseToKeep;
let sending = null;
let retryTimer;

const prefix = () => `lanner-label:${FORMAT_VERSION}:${JSON.stringify(server.state.folder)}:`;

function keep(change) {
  outbox.isKept = remember("localStorage", change.key, change);
}

function drop(change) {
  outbox.changes = outbox.changes.filter((other) => other !== change);
  forget("localStorage", change.key);
}

async function resolveRefusal(change, refusal) {
  const theirs = refusal.picture && {
    objects: refusal.picture.objects,
    confirmed: refusal.picture.status === "confirmed",
  };
  const isSamePicture = refusal.picture?.name === change.name;
  // Where only the answer was lost, the change that is in the way is this tab's own.
  const isOwn = isSamePicture && [change.labels, ...change.sent].some((labels) => sameLabels(labels, theirs));
  if (isOwn || (await askWhoseToKeep(change, refusal))) {
    if (isSamePicture) change.revision = refusal.picture.revision;
    return;
  }
  drop(change);
  emit("given-up", change.id);
}

async function send(change) {
  const { id, revision, labels } = change;
  if (!change.sent.includes(labels))
    change.sent = [...change.sent.slice(0, 1), ...change.sent.slice(1).slice(-1), labels];
  keep(change);
  try {
    const answer = await request("PUT", pictureAddress(id), { revision, ...labels }, { outlivesPage: true });
    Object.assign(change, { revision: answer.revision, sent: [] });
    outbox.trouble = null;
    if (change.labels === labels) drop(change);
    emit("saved", id, answer);
  } catch (error) {
    // Either the picture is gone, or the whole address.
    if (error.status === 404) await refreshState();
    const isLasting = [400, 409, 413].includes(error.status) || (error.status === 404 && !server.trouble);
    outbox.trouble = isLasting ? null : error;
    if (isLasting) await resolveRefusal(change, error);
  }
}

async function sendAll() {
  clearTimeout(retryTimer);
  do {
    await send(outbox.changes[0]);
    emit("saving");
  } while (outbox.changes.length && !outbox.trouble);
  if (outbox.trouble) retryTimer = setTimeout(flush, RETRY_MS);
  sending = null;
}

/** Tries now, and says whether everything is on disk. */
export async function flush() {
  if (outbox.changes.length) sending ??= sendAll();
  await sending;
  return !outbox.changes.length;
}

export function save({ id, name, revision }, labels) {
  let change = outbox.changes.findLast((waiting) => waiting.id === id);
  if (!change) {
    change = { key: prefix() + uniqueName(), id, name, revision, sent: [] };
    outbox.changes.push(change);
  }
  change.labels = labels;
  keep(change);
  emit("saving");
  flush();
}

/** Takes up what an earlier page left. `ask(change, refusal)` resolves to whether to send a refused change again. */
export function startSaving(ask) {
  askWhoseToKeep = ask;
  outbox.changes = storedKeys("localStorage", prefix())
    .map((key) => recall("localStorage", key))
    .filter((change) => change?.labels);
  addEventListener("pagehide", flush);
  addEventListener("beforeunload", (event) => {
    if (outbox.changes.length) event.preventDefault();
  });
  emit("saving");
}
