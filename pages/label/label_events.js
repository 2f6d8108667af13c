// How the parts of the page hear of each other.
//   state     the server's state arrived
//   opened    another picture is open, or none
//   edited    its labels, the selection, the class or the tool changed
//   pointed   only what lies over the picture must be painted again
//   viewed    the zoom or the place changed
//   saving    what waits to be saved changed, or the reason why

const listeners = new Map();

/** `names` are separated by spaces. */
export function on(names, listener) {
  for (const name of names.split(" ")) listeners.set(name, [...(listeners.get(name) ?? []), listener]);
}

export function emit(name, ...details) {
  for (const listener of listeners.get(name) ?? []) listener(...details);
}
