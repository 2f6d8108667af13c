// JSON in the browser's storage, which may be full or forbidden. `kind` is "localStorage" or "sessionStorage".

function attempt(action, otherwise) {
  try {
    return action();
  } catch {
    return otherwise;
  }
}

export const recall = (kind, key) => attempt(() => JSON.parse(window[kind].getItem(key)), null);

/** Says whether it could. */
export const remember = (kind, key, value) =>
  attempt(() => window[kind].setItem(key, JSON.stringify(value)) ?? true, false);

export const forget = (kind, key) => attempt(() => window[kind].removeItem(key));

export const storedKeys = (kind, prefix) =>
  attempt(() => Object.keys(window[kind]), [])
    .filter((key) => key.startsWith(prefix))
    .sort();

/** Later ones sort after earlier ones. */
export const uniqueName = () => `${Date.now()}-${Math.random().toString(36).slice(2)}`;
