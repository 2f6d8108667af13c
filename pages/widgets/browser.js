// A split's images with their mistakes. The data is from src/lanner/report/browser.cpp.
widget("browser", (root, data) => {
  const { fates, classes, images } = data;
  for (const image of images) image.marks = marksIn(image.marks, data);
  const classMenu = filterMenu("all classes", classes);
  let chosenFate;

  const isOfClass = ({ found, label }) =>
    !classMenu.value || [found?.name, label?.name].includes(classes[classMenu.value]);
  const isChosen = (mark) => isOfClass(mark) && (!chosenFate || mark.fate === chosenFate);
  const mistakesIn = (image) => image.marks.filter((mark) => isChosen(mark) && mark.fate !== "hit").length;

  function list() {
    if (!chosenFate && !classMenu.value) return images;
    return images
      .filter((image) => image.marks.some(isChosen))
      .sort((one, other) => mistakesIn(other) - mistakesIn(one));
  }

  /** With all its marks, since a mistake is often explained by its neighbour. */
  function drawLarge(position) {
    const image = pager.items[position];
    const stage = markedPicture(image, image.marks, data, true);
    const drawn = [...stage.querySelectorAll("g")].reverse();
    const rows = image.marks.map((mark, index) => {
      const point = (isOn) => () => drawn[index].classList.toggle("pointed", isOn);
      const words = [swatch(mark.fate, fateWords(mark.fate)), markWords(mark) + angleWords(mark)];
      return element("li", { onmouseenter: point(true), onmouseleave: point(false) }, ...words);
    });
    const hasPoints = image.marks.some((mark) => mark.label?.dots);
    const hint = `Labels are dashed, and detections solid.${hasPoints ? " A line leads from each point to its label." : ""}`;
    const legend = element("p", { className: "note" }, hint);
    return { title: image.file, content: [stage, element("aside", {}, legend, element("ul", {}, ...rows))] };
  }

  const enlarge = (position) =>
    new Viewer({ count: pager.items.length, position, draw: drawLarge, onmove: (now) => pager.go(now) });

  function draw(image, position) {
    const marks = image.marks.filter(isChosen);
    const mistakes = marks.filter((mark) => mark.fate !== "hit");
    const name = element("div", { className: "file", title: image.file }, image.file);
    const caption = element("figcaption", {}, markCounts(mistakes.length ? mistakes : marks, fates), name);
    return enlargeable(element("figure", {}, markedPicture(image, marks, data, false), caption), () =>
      enlarge(position),
    );
  }

  const chips = fates.map((fate) =>
    button("", () => {
      chosenFate = chosenFate === fate ? undefined : fate;
      filter();
    }),
  );
  const classRows = [...document.querySelectorAll(".classes tr:has(td)")];
  const classOf = (row) => String(classes.indexOf(row.cells[0].textContent));

  function filter() {
    const marks = images.flatMap((image) => image.marks.filter(isOfClass));
    for (const [index, fate] of fates.entries()) {
      const count = marks.filter((mark) => mark.fate === fate).length;
      const total = data.has_every_mark ? [" ", element("b", {}, count.toLocaleString("en"))] : [];
      chips[index].replaceChildren(swatch(fate, fateWords(fate), ...total));
      Object.assign(chips[index], { ariaPressed: fate === chosenFate, hidden: !count && fate !== chosenFate });
    }
    for (const row of classRows) row.classList.toggle("chosen", classOf(row) === classMenu.value);
    pager.reset();
  }

  classMenu.onchange = filter;
  classMenu.hidden = classes.length === 1;
  for (const row of classRows) {
    row.onclick = () => {
      classMenu.value = classMenu.value === classOf(row) ? "" : classOf(row);
      filter();
    };
  }
  fitTiles(root, images);
  const controls = [element("div", { className: "chips" }, ...chips), classMenu];
  const pager = new Pager(root, { list, draw, pageSize: 6, controls, gridClass: "tiles" });
  filter();
  bindKeys(document, { arrowleft: () => pager.previous.click(), arrowright: () => pager.next.click() });
});
