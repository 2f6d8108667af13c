// Requests, as contributing/labelling.md has them, and the server's latest state.
import { capitalised } from "./label_dom.js";
import { emit } from "./label_events.js";

const POLL_MS = 2000;
// Browsers refuse larger bodies in requests that outlive the page.
const KEEPALIVE_BYTES = 60000;

export const server = { state: null, trouble: null };

const sentence = (text) => capitalised(text).replace(/([^.!?])$/, "$1.");

/** The status is 0 where no answer came. */
export class Refusal extends Error {
  constructor(status, { message, help, picture }) {
    super([message, help].filter(Boolean).map(sentence).join(" "));
    Object.assign(this, { status, picture });
  }
}

export async function request(method, path, value, { seconds = 30, outlivesPage = false } = {}) {
  const body = value && new Blob([JSON.stringify(value)]);
  let response;
  let answer;
  try {
    response = await fetch(path, {
      method,
      body,
      headers: body ? { "Content-Type": "application/json" } : {},
      cache: "no-store",
      keepalive: outlivesPage && body.size < KEEPALIVE_BYTES,
      signal: AbortSignal.timeout(1000 * seconds),
    });
    answer = await response.json();
  } catch {
    if (response?.ok === false) throw new Refusal(response.status, { message: `Lanner answered ${response.status}` });
    throw new Refusal(0, { message: "Lanner does not answer", help: "Check that `lanner label` is still running" });
  }
  if (!response.ok) throw new Refusal(response.status, answer);
  return answer;
}

export const pictureAddress = (id, part) => `pictures/${encodeURIComponent(id)}${part ? `/${part}` : ""}`;

export const listPictures = (status, offset, limit) =>
  request("GET", `pictures?${new URLSearchParams({ status, offset, limit })}`);

/** Gives null for a picture that cannot be shown. */
export async function loadImage(id) {
  const image = new Image();
  return new Promise((resolve) => {
    Object.assign(image, { onload: () => resolve(image), onerror: () => resolve(null) });
    image.src = pictureAddress(id, "image");
  });
}

let changes = 0;

function takeState(state) {
  Object.assign(server, { state, trouble: null });
  emit("state");
}

/** For the requests that answer with the state. */
export async function changeState(method, path, value) {
  const state = await request(method, path, value);
  changes += 1;
  takeState(state);
}

export async function refreshState() {
  const before = changes;
  try {
    const state = await request("GET", "state");
    // An answer that a change overtook would take a new class away again.
    if (changes === before) takeState(state);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    server.trouble = error;
  }
  emit("saving");
}

/** Resolves once the state has come, and keeps it fresh from then on. */
export function followState() {
  return new Promise((resolve) => {
    const poll = async () => {
      if (!document.hidden || !server.state) await refreshState();
      if (server.state) resolve();
      setTimeout(poll, POLL_MS);
    };
    poll();
  });
}

export const classOf = (index) => server.state.classes[index] ?? { name: `class ${index + 1}`, points: [], edges: [] };

export const pointNames = (index) => classOf(index).points ?? [];
