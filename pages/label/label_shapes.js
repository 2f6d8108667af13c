// The geometry of objects, in the picture's pixels. A place is [x, y]. No function changes its arguments.

export const [ABSENT, HIDDEN, VISIBLE] = [0, 1, 2];

export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

export const within = ([x, y], { width, height }) => [clamp(x, 0, width), clamp(y, 0, height)];

export const vertices = (part) => Array.from({ length: part.length / 2 }, (_, i) => [part[2 * i], part[2 * i + 1]]);

export function boxAround(places) {
  return places.reduce(
    ([x1, y1, x2, y2], [x, y]) => [Math.min(x1, x), Math.min(y1, y), Math.max(x2, x), Math.max(y2, y)],
    [Infinity, Infinity, -Infinity, -Infinity],
  );
}

/** A plain box is an oriented one at an angle of 0. */
export function frameOf({ oriented, box: [x1, y1, x2, y2] }) {
  return oriented ?? [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, 0];
}

export function pictureFromFrame([cx, cy, , , angle], [u, v]) {
  return [cx + u * Math.cos(angle) - v * Math.sin(angle), cy + u * Math.sin(angle) + v * Math.cos(angle)];
}

export function frameFromPicture([cx, cy, , , angle], [x, y]) {
  return pictureFromFrame([0, 0, 0, 0, -angle], [x - cx, y - cy]);
}

/** `side` is -1, 0 or 1 along each of the frame's axes. */
export const placeOnFrame = (frame, side) =>
  pictureFromFrame(frame, [(side[0] * frame[2]) / 2, (side[1] * frame[3]) / 2]);

export const CORNERS = vertices([-1, -1, 1, -1, 1, 1, -1, 1]);

const cornersOf = (frame) => CORNERS.map((side) => placeOnFrame(frame, side));

/** The closed lines that show an object. */
export const ringsOf = (object) => object.outline?.map(vertices) ?? [cornersOf(frameOf(object))];

export const isPlainBox = (object) => !object.outline && !object.oriented;

export const areaOf = (object) => frameOf(object)[2] * frameOf(object)[3];

export const hasSize = (object) => Math.min(frameOf(object)[2], frameOf(object)[3]) >= 1;

export function withOutline({ oriented: _, ...object }, outline) {
  return { ...object, outline, box: boxAround(outline.flatMap(vertices)) };
}

export function withFrame({ outline: _, ...object }, oriented) {
  return { ...object, oriented, box: boxAround(cornersOf(oriented)) };
}

export function asPlainBox({ outline: _outline, oriented: _oriented, ...object }, picture) {
  return { ...object, box: vertices(object.box).flatMap((corner) => within(corner, picture)) };
}

/** With as many points as its class has. */
export function withPointCount({ points, ...object }, count) {
  if (!points || !count) return object;
  return { ...object, points: Array.from({ length: count }, (_, index) => points[index] ?? [0, 0, ABSENT]) };
}

export function withPoint(object, count, index, point) {
  const complete = withPointCount({ points: [], ...object }, count);
  return { ...complete, points: complete.points.with(index, point) };
}

/** The oriented box that has one side from `a` to `b`, and the opposite one through `c`. */
export function frameThrough(a, b, c) {
  const side = [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2, 0, 0, Math.atan2(b[1] - a[1], b[0] - a[0])];
  const depth = frameFromPicture(side, c)[1];
  return [...pictureFromFrame(side, [0, depth / 2]), distance(a, b), Math.abs(depth), side[4]];
}

export function turned(object, angle) {
  return withFrame(object, frameOf(object).with(4, Math.atan2(Math.sin(angle), Math.cos(angle))));
}

/** Moves a side or a corner to `place`, and keeps the opposite one. */
export function resized(object, side, place) {
  const frame = frameOf(object);
  const to = frameFromPicture(frame, place);
  const [across, down] = [0, 1].map((axis) => {
    const fixed = (-side[axis] * frame[2 + axis]) / 2;
    return side[axis] ? [(fixed + to[axis]) / 2, Math.abs(to[axis] - fixed)] : [0, frame[2 + axis]];
  });
  const result = [...pictureFromFrame(frame, [across[0], down[0]]), across[1], down[1], frame[4]];
  return object.oriented ? withFrame(object, result) : { ...object, box: boxAround(cornersOf(result)) };
}

/** Moves them together, as far as the picture's edge lets them. An oriented box may reach outside, but not its centre. */
export function moved(objects, [wantedX, wantedY], { width, height }) {
  const [x1, y1, x2, y2] = boxAround(objects.flatMap(({ oriented, box }) => (oriented ? [oriented] : vertices(box))));
  const dx = clamp(wantedX, Math.min(0, -x1), Math.max(0, width - x2));
  const dy = clamp(wantedY, Math.min(0, -y1), Math.max(0, height - y2));
  const shift = (values) => values.map((value, index) => value + (index % 2 ? dy : dx));
  const shiftPoint = ([x, y, seen]) => (seen ? [...within([x + dx, y + dy], { width, height }), seen] : [x, y, seen]);
  return objects.map(({ box, outline, oriented, points, ...rest }) => ({
    ...rest,
    box: shift(box),
    ...(outline && { outline: outline.map(shift) }),
    ...(oriented && { oriented: [...shift(oriented.slice(0, 2)), ...oriented.slice(2)] }),
    ...(points && { points: points.map(shiftPoint) }),
  }));
}

export const edgesOf = (ring) => ring.map((from, index) => [from, ring[(index + 1) % ring.length]]);

export function distanceToEdge(place, [a, b]) {
  const [dx, dy] = [b[0] - a[0], b[1] - a[1]];
  const along = clamp(((place[0] - a[0]) * dx + (place[1] - a[1]) * dy) / (dx * dx + dy * dy || 1), 0, 1);
  return distance(place, [a[0] + along * dx, a[1] + along * dy]);
}

function encloses(ring, [x, y]) {
  const crosses = ([a, b]) => a[1] > y !== b[1] > y && x < a[0] + ((y - a[1]) * (b[0] - a[0])) / (b[1] - a[1]);
  return edgesOf(ring).filter(crosses).length % 2 === 1;
}

/** Those under a place: first any whose line is within `reach`, and then the smallest, so that each can be reached. */
export function objectsAt(objects, place, reach) {
  const [x, y] = place;
  const isNear = ({ box }) => x >= box[0] - reach && x <= box[2] + reach && y >= box[1] - reach && y <= box[3] + reach;
  const measure = (object) => {
    const rings = ringsOf(object);
    const gap = rings.flatMap(edgesOf).reduce((least, edge) => Math.min(least, distanceToEdge(place, edge)), Infinity);
    return { object, gap: Math.min(gap, reach), isUnder: gap < reach || rings.some((ring) => encloses(ring, place)) };
  };
  return objects
    .filter(isNear)
    .map(measure)
    .filter(({ isUnder }) => isUnder)
    .sort((a, b) => a.gap - b.gap || areaOf(a.object) - areaOf(b.object))
    .map(({ object }) => object);
}

/** Whether two sets of `objects` and `confirmed` are the same, but for the rounding of a file. */
export function sameLabels(a, b) {
  // The server may start a ring at another corner.
  const sorted = (ring) =>
    [0, 1, -1].flatMap((slope) => ring.map(([x, y]) => x + slope * y).sort((one, other) => one - other));
  const numbers = (object) => [
    object.class,
    ...ringsOf(object).flatMap(sorted),
    ...(object.points ?? []).flatMap((point, index) => (point[2] ? [index, ...point] : [])),
  ];
  const same = (one, other) => one.length === other.length && one.every((x, i) => Math.abs(x - other[i]) < 0.25);
  return (
    a.confirmed === b.confirmed &&
    a.objects.length === b.objects.length &&
    a.objects.every((object, index) => same(numbers(object), numbers(b.objects[index])))
  );
}
