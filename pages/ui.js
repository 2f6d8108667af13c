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

function button(label, onclick) {
  return element("button", { onclick }, label);
}

/**
 * Boxes over a picture of a crop of an image. The crop and each `box` are x, y, width and height in the image's pixels.
 * An item may also have SVG paths: an `outline` in place of its box, and `lines` and `dots` beside it.
 */
function annotatedFigure(url, crop, boxes, caption) {
  const place = ([x, y, width, height]) => ({ x, y, width, height });
  const pen = { fill: "transparent", "stroke-width": 2, "vector-effect": "non-scaling-stroke" };
  const viewBox = crop.join(" ");
  const image = svgElement("image", { ...place(crop), href: url, preserveAspectRatio: "none" });
  const path = (d, stroke, width) =>
    d ? svgElement("path", { ...pen, d, stroke, "stroke-width": width, "stroke-linecap": "round" }) : [];
  const rectangles = boxes.flatMap(({ box, outline, lines, dots, colour, title }) => {
    const [tag, where] = outline ? ["path", { d: outline }] : ["rect", place(box)];
    const frame = svgElement(tag, { ...where, ...pen, stroke: colour }, svgElement("title", {}, title));
    return [path(lines, colour, 1), path(dots, "black", 6), path(dots, colour, 4), frame].flat();
  });
  // The inner one clips the boxes to the crop.
  const drawing = svgElement(
    "svg",
    { class: "annotated", viewBox },
    svgElement("svg", { ...place(crop), viewBox }, image, ...rectangles),
  );
  return element("figure", {}, drawing, element("figcaption", {}, caption));
}

/** A menu whose `value` is the index of the chosen label, or "" for `any`. */
function filterMenu(any, labels) {
  return element("select", {}, new Option(any, ""), ...labels.map((label, index) => new Option(label, index)));
}

/** Shows the page of a list that holds the current item, under a toolbar. Nothing is drawn until `reset`. */
class Pager {
  static pageSize = 12;
  items = [];
  position = 0;

  /**
   * `list()` gives the items that the `filters` let through, `draw(item, position)` the element of one, and `status(pager)`
   * the toolbar's text. An element of the class "current" is scrolled to.
   */
  constructor(root, { list, draw, status, filters = [], buttons = [], gridClass = "" }) {
    Object.assign(this, { list, draw, status });
    this.label = element("span");
    this.grid = element("div", { className: `grid ${gridClass}` });
    for (const filter of filters) filter.addEventListener("change", () => this.reset());
    const previous = button("Previous", () => this.go(this.position - Pager.pageSize));
    const next = button("Next", () => this.go(this.position + Pager.pageSize));
    root.append(
      element("div", { className: "toolbar" }, ...filters, previous, next, ...buttons, this.label),
      this.grid,
    );
  }

  get pageStart() {
    return this.position - (this.position % Pager.pageSize);
  }

  get pageEnd() {
    return Math.min(this.pageStart + Pager.pageSize, this.items.length);
  }

  reset() {
    this.items = this.list();
    this.go(0, { scroll: false });
  }

  go(position, { scroll = true } = {}) {
    this.position = Math.max(0, Math.min(position, this.items.length - 1));
    const page = this.items.slice(this.pageStart, this.pageEnd);
    this.grid.replaceChildren(...page.map((item, offset) => this.draw(item, this.pageStart + offset)));
    this.label.textContent = this.status(this);
    if (scroll) this.grid.querySelector(".current")?.scrollIntoView({ block: "center" });
  }
}

/** `actions` has a function for each key's name in lower case. */
function bindKeys(actions) {
  document.addEventListener("keydown", (event) => {
    const action = actions[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.tagName === "SELECT") return;
    event.preventDefault();
    action();
  });
}

function downloadJson(name, value) {
  const href = URL.createObjectURL(new Blob([JSON.stringify(value, null, 1)], { type: "application/json" }));
  element("a", { href, download: name }).click();
}
