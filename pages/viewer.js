// One item of a list, as large as the window.
// biome-ignore-all lint/correctness/noUnusedVariables: biome.json names these as the widgets' globals.

class Viewer {
  static current;

  /**
   * Opens at `position` of `count`. `draw(position)` gives a `title` and the `content`, and `onmove(position)` follows
   * each move. With `hasMarks`, H hides what is drawn over the pictures.
   */
  constructor({ count, position, draw, onmove = () => {}, hasMarks = true }) {
    Object.assign(this, { count, draw, onmove });
    this.title = element("b");
    this.place = element("span", { className: "place" });
    this.content = element("div", { className: "content" });
    const previous = () => this.go(this.position - 1);
    const next = () => this.go(this.position + 1);
    const hide = () => this.dialog.classList.toggle("bare");
    const buttons = [
      ...(hasMarks ? [button("Hide or show marks", hide, "H")] : []),
      button("Previous", previous, "←"),
      button("Next", next, "→"),
      button("Close", () => this.dialog.close(), "Esc"),
    ];
    const bar = element("div", { className: "toolbar" }, this.title, this.place, ...buttons);
    this.dialog = element("dialog", { className: "viewer", tabIndex: -1 }, bar, this.content);
    this.dialog.addEventListener("close", () => this.dialog.remove());
    bindKeys(this.dialog, { arrowleft: previous, arrowright: next, arrowup: previous, arrowdown: next, h: hide });
    document.body.append(this.dialog);
    this.dialog.showModal();
    Viewer.current = this;
    this.go(position);
  }

  static get open() {
    return Viewer.current?.dialog.open ? Viewer.current : undefined;
  }

  go(position) {
    this.position = Math.max(0, Math.min(position, this.count - 1));
    this.onmove(this.position);
    const { title, content } = this.draw(this.position);
    this.title.textContent = title;
    this.place.textContent = `${this.position + 1} of ${this.count}`;
    this.content.replaceChildren(...content);
    this.dialog.focus();
  }
}

/** Makes a click on the element, or Enter, call `open`. */
function enlargeable(target, open) {
  target.classList.add("enlargeable");
  Object.assign(target, { tabIndex: 0, role: "button", onclick: open });
  bindKeys(target, { enter: open });
  return target;
}
