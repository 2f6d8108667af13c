// What the scripts in widgets/ share. A child that is a string stays text.
// biome-ignore-all lint/correctness/noUnusedVariables: biome.json names these as the widgets' globals.

/** Calls `draw(root, data)` for each of the page's widgets of this name. */
function widget(name, draw) {
  for (const root of document.querySelectorAll(`[data-widget="${name}"]`))
    draw(root, JSON.parse(root.firstElementChild.textContent));
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** `key` is shown beside the label, as the one that does the same. */
function button(label, onclick, key) {
  return element("button", { onclick }, label, ...(key ? [element("kbd", {}, key)] : []));
}

/** A menu whose `value` is the index of the chosen label, or "" for `any`. */
function filterMenu(any, labels) {
  const options = [new Option(any, ""), ...labels.map((label, index) => new Option(label, index))];
  return element("select", { ariaLabel: any }, ...options);
}

/** Shows the page of a list that holds the current item, under a toolbar. Nothing is drawn until `reset`. */
class Pager {
  items = [];
  position = 0;

  /**
   * `list()` gives the items that the filters let through, and `draw(item, position)` the element of one. The `controls`
   * begin the toolbar. An element of the class "current" is scrolled to.
   */
  constructor(root, { list, draw, pageSize, controls, gridClass }) {
    Object.assign(this, { list, draw, pageSize });
    this.label = element("span", { className: "place" });
    this.grid = element("div", { className: gridClass });
    const turner = (text, ariaLabel, pages) =>
      Object.assign(
        button(text, () => this.go(this.pageStart + pages * pageSize)),
        { ariaLabel, title: ariaLabel },
      );
    this.previous = turner("‹", "Previous page", -1);
    this.next = turner("›", "Next page", 1);
    const turning = element("div", { className: "turning" }, this.label, this.previous, this.next);
    root.append(element("div", { className: "toolbar" }, ...controls, turning), this.grid);
  }

  get pageStart() {
    return this.position - (this.position % this.pageSize);
  }

  reset() {
    this.items = this.list();
    this.go(0, { scroll: false });
  }

  go(position, { scroll = true } = {}) {
    this.position = Math.max(0, Math.min(position, this.items.length - 1));
    const { items, pageStart } = this;
    const page = items.slice(pageStart, pageStart + this.pageSize);
    this.grid.replaceChildren(...page.map((item, offset) => this.draw(item, pageStart + offset)));
    if (!page.length) this.grid.append(element("p", { className: "note" }, "There is none of this kind."));
    this.label.textContent = page.length ? `${pageStart + 1}–${pageStart + page.length} of ${items.length}` : "";
    this.previous.disabled = pageStart === 0;
    this.next.disabled = pageStart + page.length === items.length;
    if (scroll) this.grid.querySelector(".current")?.scrollIntoView({ block: "nearest" });
  }
}

/** `actions` has a function for each key's name in lower case. A key that `target` takes goes no further. */
function bindKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    const action = actions[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.tagName === "SELECT") return;
    event.preventDefault();
    event.stopPropagation();
    action();
  });
}

function downloadJson(name, value) {
  const href = URL.createObjectURL(new Blob([JSON.stringify(value, null, 1)], { type: "application/json" }));
  element("a", { href, download: name }).click();
}
