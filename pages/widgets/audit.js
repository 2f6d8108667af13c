// The suspect labels, each to change or to keep. The data is from src/lanner/report/audit_page.cpp.
widget("audit", async (root, { key, kinds, classes, audit, pictures }) => {
  const { suspects } = audit;
  const drawn = [...pictures.keys()];
  const kindMenu = filterMenu("all kinds", kinds);
  const classMenu = filterMenu("all classes", classes);
  const progress = element("span", { className: "progress" });
  /** Each decision as [index, accepted], the latest last. A suspect's last one counts. */
  let history = [];

  /** What is asked, and then for each answer its button and its outcome. */
  const wordsFor = ({ kind, class: now, suggested_class: suggested }) =>
    ({
      missing: [
        `Is this an unlabelled ${suggested}?`,
        "Add the label",
        "will be added",
        "Add nothing",
        "stays unlabelled",
      ],
      "wrong-class": [
        `Is this ${now} really ${suggested}?`,
        `Change to ${suggested}`,
        "will be changed",
        `Keep ${now}`,
        "stays",
      ],
      misplaced: [`Is this ${now}'s box misplaced?`, "Move the box", "will be moved", "Keep the box", "stays"],
      spurious: [`Is this ${now} label on nothing?`, "Delete the label", "will be deleted", "Keep the label", "stays"],
    })[kind];

  const matches = (suspect) =>
    (!kindMenu.value || suspect.kind === kinds[kindMenu.value]) &&
    (!classMenu.value || [suspect.class, suspect.suggested_class].includes(classes[classMenu.value]));
  const save = () => downloadJson("decisions.json", audit);

  function pair(index) {
    const suspect = suspects[index];
    const { picture, crop, others } = pictures[index];
    const context = others.map(([caption, ...box]) => ({ box, caption, style: "other" }));
    const side = (when, box, caption, style) =>
      element(
        "figure",
        {},
        annotatedPicture(picture, crop, box ? [{ box, caption, style }, ...context] : context),
        element("figcaption", {}, swatch(style, `${when}: ${box ? caption : "no label"}`)),
      );
    return [
      side("now", suspect.kind !== "missing" && suspect.bbox, suspect.class, "now"),
      side("suggested", suspect.kind !== "spurious" && suspect.suggested_bbox, suspect.suggested_class, "suggested"),
    ];
  }

  function card(index, position, isLarge) {
    const suspect = suspects[index];
    const [question, change, changed, keep, kept] = wordsFor(suspect);
    const isCurrent = position === pager.position;
    const choice = (label, accepted, key) =>
      Object.assign(
        button(label, () => decide(accepted, position), isCurrent && key),
        { ariaPressed: suspect.accepted === accepted },
      );
    const select = (event) => event.target.closest("button, .abreast") || go(position);
    const both = element("div", { className: "abreast" }, ...pair(index));
    const outcome = { true: changed, false: kept }[suspect.accepted] ?? "";
    const about = `${suspect.kind} · ${suspect.score.toFixed(2)} · ${suspect.image}`;
    return element(
      "div",
      { className: `card ${suspect.accepted ? "changed" : ""} ${isCurrent ? "current" : ""}`, onclick: select },
      element("h3", {}, `${index + 1}. ${question}`),
      element("div", { className: "file", title: about }, about),
      isLarge ? both : enlargeable(both, () => enlarge(position)),
      element(
        "div",
        { className: "choices" },
        choice(change, true, "A"),
        choice(keep, false, "R"),
        element("em", {}, outcome),
      ),
    );
  }

  function enlarge(position) {
    const draw = (now) => ({ title: "", content: [card(pager.items[now], now, true)] });
    new Viewer({ count: pager.items.length, position, draw, onmove: (now) => pager.go(now) });
  }

  const go = (position) => (Viewer.open ?? pager).go(position);

  function replay() {
    for (const suspect of suspects) delete suspect.accepted;
    for (const [index, accepted] of history) suspects[index].accepted = accepted;
    const count = (accepted) => suspects.filter((suspect) => suspect.accepted === accepted).length;
    progress.textContent = `${count(true)} to change, ${count(false)} to keep`;
    undoButton.disabled = !history.length;
    // A browser may refuse its storage to a file. Decisions then last until the page is closed.
    try {
      localStorage.setItem(key, JSON.stringify(history));
    } catch {}
  }

  function decide(accepted, position = pager.position) {
    if (!pager.items.length) return;
    history.push([pager.items[position], accepted]);
    replay();
    go(position + 1);
  }

  /** Also goes back to that suspect, even if a menu hides it. */
  function undo() {
    if (!history.length) return;
    const [index] = history.pop();
    replay();
    if (!pager.items.includes(index)) {
      Viewer.open?.dialog.close();
      kindMenu.value = classMenu.value = "";
      pager.reset();
    }
    go(pager.items.indexOf(index));
  }

  // Chromium gives a page an empty storage that is never saved, if it asks before the browser knows of the page.
  // An answer from the browser shows that it does.
  await navigator.storage?.persisted().catch(() => {});
  try {
    history = JSON.parse(localStorage.getItem(key) ?? "[]");
  } catch {}
  for (const menu of [kindMenu, classMenu]) {
    menu.onchange = () => {
      menu.blur(); // it would take the keys
      pager.reset();
    };
  }
  const undoButton = button("Undo", undo, "U");
  const saveButton = Object.assign(button("Save decisions.json", save, "S"), { className: "primary" });
  const pager = new Pager(root, {
    list: () => drawn.filter((index) => matches(suspects[index])),
    draw: (index, position) => card(index, position, false),
    pageSize: 12,
    controls: [kindMenu, classMenu, undoButton, saveButton, progress, swatch("other", "the other labels")],
    gridClass: "cards",
  });
  replay();
  pager.reset();
  const firstOpen = suspects.findIndex((suspect) => suspect.accepted === undefined);
  if (firstOpen > 0) pager.go(firstOpen);

  const next = () => go(pager.position + 1);
  const previous = () => go(pager.position - 1);
  bindKeys(document, {
    a: () => decide(true),
    r: () => decide(false),
    u: undo,
    s: save,
    j: next,
    arrowright: next,
    k: previous,
    arrowleft: previous,
  });
});
