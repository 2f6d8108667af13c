// Images as each of several runs sees them. The data is from src/lanner/report/browser.cpp.
widget("differences", (root, data) => {
  const { fates, runs, images } = data;

  function figures(image, isLarge) {
    const byRun = image.marks.map((text) => marksIn(text, data));
    const outcome = ({ fate, label }) => label && `${fate} ${label.name} ${label.box}`;
    const outcomes = byRun.map((marks) => new Set(marks.map(outcome)));
    return byRun.map((marks, index) => {
      for (const mark of marks) mark.isFaint = mark.label && outcomes.every((own) => own.has(outcome(mark)));
      const caption = element("figcaption", {}, element("b", {}, runs[index]), markCounts(marks, fates));
      return element("figure", {}, markedPicture(image, marks, data, isLarge), caption);
    });
  }

  function draw(image, position) {
    const large = (now) => ({ title: images[now].file, content: figures(images[now], true) });
    const open = () => new Viewer({ count: images.length, position, draw: large, onmove: (now) => pager.go(now) });
    const name = element("div", { className: "file" }, image.file);
    return element(
      "div",
      {},
      name,
      enlargeable(element("div", { className: "abreast" }, ...figures(image, false)), open),
    );
  }

  fitTiles(root, images);
  const controls = [element("span", { className: "note" }, "Objects on which they agree are faint. A click enlarges.")];
  const pager = new Pager(root, { list: () => images, draw, pageSize: 2, controls, gridClass: "rows" });
  pager.reset();
  bindKeys(document, { arrowleft: () => pager.previous.click(), arrowright: () => pager.next.click() });
});
