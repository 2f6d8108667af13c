// The suspect labels, to accept or reject. The data is from src/lanner/report/audit_page.cpp.
widget("audit", (root, { key, kinds, classes, audit, pictures }) => {
  const { suspects } = audit;
  const drawn = [...pictures.keys()];
  const kindMenu = filterMenu("any kind", kinds);
  const classMenu = filterMenu("any class", classes);
  // A menu that kept the focus would take the keys.
  for (const menu of [kindMenu, classMenu]) menu.addEventListener("change", () => menu.blur());

  const matches = (suspect) =>
    (!kindMenu.value || suspect.kind === kinds[kindMenu.value]) &&
    (!classMenu.value || [suspect.class, suspect.suggested_class].includes(classes[classMenu.value]));
  const isJudged = (suspect) => suspect.accepted !== undefined;
  const save = () => downloadJson("decisions.json", audit);

  function draw(index, position) {
    const suspect = suspects[index];
    const { picture, crop, others } = pictures[index];
    const context = others.map(([title, ...box]) => ({ box, title, colour: "#ffffff80" }));
    const side = (when, box, name, colour) => {
      const title = `${when}: ${box ? name : "no label"}`;
      return annotatedFigure(picture, crop, box ? [...context, { box, colour, title }] : context, title);
    };
    const choice = (label, accepted) =>
      button(label, (event) => {
        event.stopPropagation();
        decide(accepted, position);
      });
    const verdict = { true: "accepted", false: "rejected" }[suspect.accepted] ?? "";
    const className = `card ${verdict} ${position === pager.position ? "current" : ""}`;
    const rank = element("b", {}, `${index + 1}. ${suspect.kind}`);
    const now = side("now", suspect.kind !== "missing" && suspect.bbox, suspect.class, "#e01b24");
    const suggested = side(
      "suggested",
      suspect.kind !== "spurious" && suspect.suggested_bbox,
      suspect.suggested_class,
      "#2ec27e",
    );
    return element(
      "div",
      { className, onclick: () => pager.go(position, { scroll: false }) },
      element("div", {}, rank, ` ${suspect.score.toFixed(2)} · ${suspect.image}`),
      element("div", { className: "pair" }, now, suggested),
      choice("Accept", true),
      " ",
      choice("Reject", false),
      ` ${verdict}`,
    );
  }

  function status({ items, position }) {
    const judged = suspects.filter(isJudged);
    const accepted = judged.filter((suspect) => suspect.accepted);
    return `${items.length ? position + 1 : 0} of ${items.length}; ${judged.length} judged, ${accepted.length} accepted`;
  }

  /** `accepted` is undefined to undo a decision. */
  function decide(accepted, position = pager.position) {
    if (!pager.items.length) return;
    suspects[pager.items[position]].accepted = accepted;
    const decisions = drawn
      .filter((index) => isJudged(suspects[index]))
      .map((index) => [index, suspects[index].accepted]);
    try {
      localStorage.setItem(key, JSON.stringify(decisions));
    } catch {}
    pager.go(accepted === undefined ? position : position + 1);
  }

  // A browser may refuse its storage to a file. Decisions then last until the page is closed.
  try {
    for (const [index, accepted] of JSON.parse(localStorage.getItem(key) ?? "[]")) suspects[index].accepted = accepted;
  } catch {}

  const pager = new Pager(root, {
    filters: [kindMenu, classMenu],
    buttons: [button("Save decisions.json", save)],
    list: () => drawn.filter((index) => matches(suspects[index])),
    draw,
    status,
  });
  pager.reset();

  const next = () => pager.go(pager.position + 1);
  const previous = () => pager.go(pager.position - 1);
  bindKeys({
    a: () => decide(true),
    r: () => decide(false),
    u: () => decide(undefined),
    s: save,
    j: next,
    arrowright: next,
    k: previous,
    arrowleft: previous,
  });
});
