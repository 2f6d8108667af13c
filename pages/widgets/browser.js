// A split's images with their mistakes. The data is from src/lanner/report/browser.cpp.
widget("browser", (root, { fates, classes, images }) => {
  const colours = {
    hit: "#2ec27e",
    missed: "#e01b24",
    misplaced: "#f5c211",
    confused: "#f06ec8",
    duplicate: "#9141ac",
    false_alarm: "#ff7800",
  };
  const spaced = (name) => name.replace("_", " ");
  const fateMenu = filterMenu("any image", fates.map(spaced));
  const classMenu = filterMenu("any class", classes);
  const allows = (menu, index) => !menu.value || Number(menu.value) === index;
  const matches = ([fate, classIndex]) => allows(fateMenu, fate) && allows(classMenu, classIndex);

  function draw(image) {
    const marks = image.marks.filter(matches);
    const boxes = marks.map(([fate, classIndex, score, x, y, width, height, paths]) => ({
      box: [x, y, width, height],
      ...paths,
      colour: colours[fates[fate]],
      title: `${fates[fate]}: ${classes[classIndex]} ${score || ""}`,
    }));
    const counts = fates.flatMap((name, index) => {
      const count = marks.filter(([fate]) => fate === index).length;
      return count ? `${spaced(name)} ${count}` : [];
    });
    return annotatedFigure(image.picture, [0, 0, ...image.size], boxes, [image.file, ...counts].join(" · "));
  }

  new Pager(root, {
    filters: [fateMenu, classMenu],
    gridClass: "gallery",
    list: () => (fateMenu.value || classMenu.value ? images.filter((image) => image.marks.some(matches)) : images),
    draw,
    status: ({ items, pageStart, pageEnd }) =>
      items.length ? `${pageStart + 1} to ${pageEnd} of ${items.length}` : "no such image",
  }).reset();
});
