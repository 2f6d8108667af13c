// Makes elements and passing notices. A child that is a string stays text.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** Children that are false, null or empty are left out. */
export function fill(parent, ...children) {
  parent.replaceChildren(...present(children));
  return parent;
}

export function element(tag, properties, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

export function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return fill(made, ...children);
}

export const icon = (name) => svgElement("svg", { class: "icon" }, svgElement("use", { href: `#icon-${name}` }));

export const keyCap = (name) => element("kbd", {}, name);

export function button(label, onclick, properties = {}) {
  return element("button", { type: "button", onclick, ...properties }, label);
}

export function swatch(colour) {
  const made = element("span", { className: "swatch" });
  made.style.setProperty("--colour", colour);
  return made;
}

export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A first word that is a file's name stays as it is. */
export const capitalised = (text) => text.replace(/^[a-z](?=[a-z]*(,? |$))/, (letter) => letter.toUpperCase());

/** Text whose `backticks` become elements of this tag. */
export function marked(text, tag = "code") {
  return (text ?? "").split(/`([^`]+)`/).map((part, index) => (index % 2 ? element(tag, {}, part) : part));
}

/** Wraps `draw` so that it runs only where its arguments differ from last time. A redrawn button would lose a click. */
export function onlyIfChanged(draw) {
  let last;
  return (...facts) => {
    const now = JSON.stringify(facts);
    if (now !== last) draw(...facts);
    last = now;
  };
}

let noticeTimer;

export function clearNotice() {
  clearTimeout(noticeTimer);
  byId("notice").hidden = true;
}

export function notify(...children) {
  clearNotice();
  const notice = fill(byId("notice"), ...children);
  notice.hidden = false;
  noticeTimer = setTimeout(clearNotice, 3000 + 40 * notice.textContent.length);
}

export const notifyOf = (error) => notify(marked(error.message));
