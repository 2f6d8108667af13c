// Pictures with shapes and captions over them.
// biome-ignore-all lint/correctness/noUnusedVariables: biome.json names these as the widgets' globals.

/** A shape has a `box`, and may have SVG paths: an `outline` or a `mask` in its place, and `lines`, `errors` and `dots`. */
function drawnShape({ box: [x, y, width, height], outline, mask, lines, errors, dots, style }) {
  const edge = outline ?? mask ?? `M${x} ${y}h${width}v${height}h${-width}Z`;
  const path = (d, name) => (d ? svgElement("path", { d, class: name }) : []);
  const parts = [
    path(edge, "halo"),
    path(edge, mask ? "edge mask" : "edge"),
    path(lines, "lines"),
    path(errors, "halo"),
    path(errors, "errors"),
  ];
  return svgElement("g", { class: style }, ...[...parts, path(dots, "halo dots"), path(dots, "dots")].flat());
}

function sharedArea(one, other) {
  const along = (axis) => Math.max(0, Math.min(one[axis + 2], other[axis + 2]) - Math.max(one[axis], other[axis]));
  return along(0) * along(1);
}

/** Puts each caption at the free place by its shape that hides least of the shapes. One that has none is left out. */
function placeCaptions(frame) {
  const { clientWidth, clientHeight } = frame;
  const captions = [...frame.querySelectorAll(".caption")].map((caption) => ({
    caption,
    size: [caption.offsetWidth, caption.offsetHeight],
    bounds: caption.bounds.map((share, index) => share * (index % 2 ? clientHeight : clientWidth)),
  }));
  const hiddenBy = (place) =>
    captions.reduce((sum, { bounds }) => sum + sharedArea(place, bounds) / (1 + sharedArea(bounds, bounds)), 0);
  const taken = [];
  for (const { caption, size, bounds } of captions) {
    const [[width, height], [x1, y1, x2, y2]] = [size, bounds];
    const placeAt = (x, y) => {
      const left = Math.max(0, Math.min(x, clientWidth - width));
      const top = Math.max(0, Math.min(y, clientHeight - height));
      return [left, top, left + width, top + height];
    };
    const [best] = [x1, x2 - width]
      .flatMap((x) => [y1 - height, y2, y1, y2 - height].map((y) => placeAt(x, y)))
      .filter((place) => taken.every((other) => sharedArea(place, other) < 1))
      // The usual place, at the top left, is given up only for a clear gain.
      .map((place, order) => ({ place, cost: hiddenBy(place) + 0.15 * Math.sqrt(order) }))
      .sort((one, other) => one.cost - other.cost);
    caption.style.visibility = best ? "visible" : "hidden";
    if (!best) continue;
    taken.push(best.place);
    Object.assign(caption.style, { left: `${best.place[0]}px`, top: `${best.place[1]}px` });
  }
}

/** As x1, y1, x2, y2. A mask may be much smaller than its box. */
function boundsOf({ box: [x, y, width, height], mask }) {
  if (!mask) return [x, y, x + width, y + height];
  const numbers = mask.match(/[-\d.]+/g).map(Number);
  const [xs, ys] = [0, 1].map((axis) => numbers.filter((_, index) => index % 2 === axis));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

const frameSizes = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.isConnected) placeCaptions(target);
    else frameSizes.unobserve(target);
  }
});

/**
 * A picture of a crop of an image, as large as fits. The crop and each shape's `box` are x, y, width and height in the
 * image's pixels. A shape has a `style` from style.css, and may have a `caption`. The first is on top.
 */
function annotatedPicture(url, crop, shapes) {
  const mostCaptions = 150;
  const [left, top, width, height] = crop;
  const captions = shapes
    .filter((shape) => shape.caption)
    .slice(0, mostCaptions)
    .flatMap((shape) => {
      const bounds = boundsOf(shape).map((at, index) => (index % 2 ? (at - top) / height : (at - left) / width));
      // The caption of a sliver at the edge would seem to be its neighbour's.
      if (sharedArea(bounds, [0, 0, 1, 1]) < Math.min(sharedArea(bounds, bounds), 0.6) / 5) return [];
      return element("span", { className: `caption ${shape.style}`, bounds }, shape.caption);
    });
  const drawing = svgElement("svg", { viewBox: crop.join(" ") }, ...shapes.map(drawnShape).reverse());
  const frame = element("div", { className: "frame" }, element("img", { src: url, alt: "" }), drawing, ...captions);
  frame.style.setProperty("--ratio", width / height);
  frameSizes.observe(frame);
  return element("div", { className: "stage" }, frame);
}

/** The shape of the tiles that suits most of these images. */
function fitTiles(root, images) {
  const ratios = images.map(({ size }) => size[0] / size[1]).sort((one, other) => one - other);
  root.style.setProperty("--tile", Math.max(1, Math.min(ratios[ratios.length >> 1], 2)));
}

const fateWords = (fate) => fate.replace("_", " ");

/** From MarkWriter in src/lanner/report/browser.cpp. Each has what was `found`, or its `label`, or both. Hits come last. */
function marksIn(text, { fates, classes }) {
  const shape = (row) => row && { name: classes[row[0]], box: row.slice(1, 5), ...row[5] };
  return JSON.parse(text)
    .map(([fate, score, found, label]) => ({ fate: fates[fate], score, found: shape(found), label: shape(label) }))
    .sort((one, other) => (one.fate === "hit") - (other.fate === "hit"));
}

/** Such as "cat 0.82, labelled dog". */
function markWords({ fate, score, found, label }) {
  if (!found) return label.name;
  return `${found.name} ${score.toFixed(2)}${fate === "confused" && label ? `, labelled ${label.name}` : ""}`;
}

/** Such as " at 76°, labelled at 90°", or nothing for upright boxes. */
function angleWords({ found, label }) {
  const { degrees } = found ?? label;
  if (degrees === undefined) return "";
  if (!found || label?.degrees === undefined) return ` at ${degrees}°`;
  return ` at ${degrees}°, labelled at ${label.degrees + 180 * Math.round((degrees - label.degrees) / 180)}°`;
}

/** A small one draws fewer labels, and its captions only tell the `classes` apart. A mark may be `isFaint`. */
function markedPicture({ picture, size }, marks, { classes }, isLarge) {
  const hasRoomForHits = marks.filter((mark) => !mark.isFaint).length <= (isLarge ? 40 : 8);
  const shapes = marks.map((mark) => {
    const { fate, found, label, isFaint } = mark;
    const shape = found ?? label;
    const short = fate === "confused" && label ? `${label.name} as ${shape.name}` : shape.name;
    const long = fate === "hit" ? markWords(mark) : `${fateWords(fate)}: ${markWords(mark)}`;
    const caption = isLarge ? long : classes.length > 1 && short;
    const hasCaption = !isFaint && (fate !== "hit" || hasRoomForHits);
    return { ...shape, style: isFaint ? `${fate} faint` : fate, caption: hasCaption && caption };
  });
  const labels = marks
    .filter(({ fate, found, label }) => found && label && (isLarge || fate === "misplaced"))
    .map(({ fate, label }) => ({ ...label, style: fate === "hit" && !label.dots ? "label faint" : "label" }));
  return annotatedPicture(picture, [0, 0, ...size], [...shapes, ...labels]);
}

function swatch(style, ...words) {
  return element("span", { className: `swatch ${style}` }, ...words);
}

/** How many there are of each kind, in its colour. */
function markCounts(marks, fates) {
  const counts = [...fates.slice(1), fates[0]].flatMap((fate) => {
    const count = marks.filter((mark) => mark.fate === fate).length;
    const plural = count > 1 && ["hit", "duplicate", "false_alarm"].includes(fate);
    return count ? swatch(fate, `${count} ${fateWords(fate)}${plural ? "s" : ""}`) : [];
  });
  return element("div", { className: "counts" }, ...(counts.length ? counts : ["nothing labelled or found"]));
}
