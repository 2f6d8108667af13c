// The thumbnails of all pictures, by status. Only the rows in sight exist, so a list may be of any length.
import { button, byId, counted, element, fill, marked, number } from "./label_dom.js";
import { editor } from "./label_editor.js";
import { openFromList, route } from "./label_route.js";
import { flush } from "./label_saving.js";
import { listPictures, pictureAddress, refreshState, server } from "./label_server.js";

const LEAST_CARD_WIDTH = 176;
const ROW_HEIGHT = 178;
// Browsers lay out nothing much taller. A longer list scrolls faster.
const MOST_HEIGHT = 8e6;
const SCROLL_PAUSE_MS = 80;

export const LISTS = {
  confirmed: { title: "Confirmed", empty: "No picture is confirmed yet.", count: (counts) => counts.confirmed },
  draft: { title: "Drafts", empty: "No picture was changed and left unconfirmed.", count: (counts) => counts.drafts },
  suspect: {
    title: "Suspects",
    empty: "There are no suspects. They come from `lanner audit`.",
    count: (counts) => counts.suspects,
  },
  new: {
    title: "New",
    empty: "Every picture has been opened and changed.",
    count: (counts) => counts.pictures - counts.confirmed - counts.drafts,
  },
};

/** The `status` and `total` of the list that is shown, and its `cards` by their indices. */
let shown = { status: "confirmed" };
let fetchTimer;

function card({ id, name, status, count }, index) {
  const list = { status: shown.status, index, total: shown.total };
  const open = () => {
    byId("browser").close();
    openFromList(id, list);
  };
  const parts = [
    element("img", { src: pictureAddress(id, "thumbnail"), alt: "", draggable: false }),
    element("span", { className: "name" }, name.split("/").at(-1)),
    element("span", { className: "soft" }, status !== "new" && (count ? counted(count, "object") : "Nothing here")),
  ];
  return button(parts, open, { className: `card ${id === editor.picture?.id ? "current" : ""}`, title: name });
}

/** Places the cards in sight, drops the others, and gives the range of indices that should be there. */
function layOut() {
  const [scroller, grid] = [byId("thumbnails"), byId("thumbnail-grid")];
  const columns = Math.max(1, Math.floor(grid.clientWidth / LEAST_CARD_WIDTH));
  const fullHeight = Math.ceil(shown.total / columns) * ROW_HEIGHT;
  const height = Math.min(fullHeight, MOST_HEIGHT);
  grid.style.height = `${height}px`;
  const skipped = (fullHeight - height) * (scroller.scrollTop / Math.max(1, height - scroller.clientHeight));
  const top = scroller.scrollTop + skipped;
  const first = Math.max(0, Math.floor(top / ROW_HEIGHT) - 1) * columns;
  const end = Math.min(shown.total, (Math.ceil((top + scroller.clientHeight) / ROW_HEIGHT) + 1) * columns);
  for (const [index, made] of shown.cards) {
    if (index < first || index >= end) {
      made.remove();
      shown.cards.delete(index);
    }
    Object.assign(made.style, {
      top: `${Math.floor(index / columns) * ROW_HEIGHT - skipped}px`,
      left: `${(100 * (index % columns)) / columns}%`,
      width: `${100 / columns}%`,
      height: `${ROW_HEIGHT}px`,
    });
  }
  return [first, end];
}

async function fetchCards() {
  const list = shown;
  const [first, end] = layOut();
  const missing = Array.from({ length: Math.max(0, end - first) }, (_, i) => first + i).filter(
    (index) => !list.cards.has(index),
  );
  if (!missing.length) return;
  try {
    const { total, pictures } = await listPictures(list.status, missing[0], missing.at(-1) - missing[0] + 1);
    if (list !== shown) return;
    list.total = total;
    for (const [offset, picture] of pictures.entries()) {
      const index = missing[0] + offset;
      if (list.cards.has(index)) continue;
      const made = card(picture, index);
      const later = Math.min(...[...list.cards.keys()].filter((other) => other > index));
      byId("thumbnail-grid").insertBefore(made, list.cards.get(later) ?? null);
      list.cards.set(index, made);
    }
    layOut();
    fill(byId("browser-note"));
  } catch (error) {
    fill(byId("browser-note"), marked(error.message));
  }
}

function showList(status) {
  const countOf = (name) => LISTS[name].count(server.state.counts);
  const tab = ([name, { title }]) =>
    button([title, element("span", { className: "figure" }, number(countOf(name)))], () => showList(name), {
      ariaPressed: name === status,
      id: `list-${name}`,
    });
  shown = { status, total: countOf(status), cards: new Map() };
  fill(byId("lists"), Object.entries(LISTS).map(tab));
  byId(`list-${status}`).focus();
  fill(byId("thumbnail-grid"));
  fill(byId("browser-note"), !shown.total && marked(LISTS[status].empty));
  byId("thumbnails").scrollTop = 0;
  fetchCards();
}

export async function openBrowser(status) {
  await flush();
  await refreshState();
  const hasAny = (name) => name && LISTS[name].count(server.state.counts) > 0;
  byId("browser").showModal();
  showList(status ?? [route.list?.status, shown.status, ...Object.keys(LISTS)].find(hasAny) ?? "new");
}

export function startBrowser() {
  const follow = () => {
    if (!byId("browser").open) return;
    layOut();
    clearTimeout(fetchTimer);
    fetchTimer = setTimeout(fetchCards, SCROLL_PAUSE_MS);
  };
  byId("thumbnails").addEventListener("scroll", follow);
  addEventListener("resize", follow);
}
