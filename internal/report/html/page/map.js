/* exported mapSection */

/** @type {Record<CellState, string>} */
const stateNames = {
  live: "live",
  pinning: "live, and pinning the free space around it",
  leaked: "leaked",
  pending: "freed, waiting for another stream",
  free: "cached, unused",
};
const mapRow = { height: 20, gap: 5 };
const mapLabelWidth = 240;

/**
 * @param {SegmentMap} map
 * @param {Segment} segment
 * @param {Cell} cell
 */
function describeCell(map, segment, cell) {
  const stack = map.stacks[cell.stack];
  return [
    html("b", "", `${bytes(cell.size)} ${cell.blocks > 1 ? `in ${cell.blocks} blocks, the largest ` : ""}${stateNames[cell.state]}`),
    stack ? html("div", "", stack.site) : null,
    ...(stack?.calls ?? []).map((call) => html("code", "", call)),
    html("div", "note", `in a segment of ${bytes(segment.size)} with ${bytes(segment.free)} free, stream ${segment.stream}${segment.private ? ", private pool" : ""}`),
  ];
}

/**
 * @param {SVGElement} picture
 * @param {SegmentMap} map
 * @param {Segment} segment
 * @param {{x: number, y: number, scale: number}} place scale is in pixels a byte
 */
function drawSegment(picture, map, segment, { x, y, scale }) {
  const leastPinWidth = 2;
  const pins = [];
  let offset = 0;
  for (const cell of segment.cells) {
    const width = Math.max(cell.size * scale, cell.state === "pinning" ? leastPinWidth : 0.5);
    const shape = draw(picture, "rect", { class: cell.state, x: x + offset * scale, y, width, height: mapRow.height });
    explain(shape, () => describeCell(map, segment, cell));
    if (cell.state === "pinning") pins.push(shape);
    offset += cell.size;
  }
  // A widened pin must lie over its neighbours.
  picture.append(...pins);
}

/**
 * Draws the request, and the largest holes under it.
 * @param {SVGElement} picture
 * @param {SegmentMap} map
 * @param {number} scale
 * @returns {number} the height used
 */
function drawRequest(picture, map, scale) {
  const holes = map.segments.toSorted((a, b) => b.largest_free - a.largest_free).filter((segment) => segment.largest_free > 0);
  const rows = [{ kind: "request", size: map.request, text: "the failed request" }];
  for (const [i, segment] of holes.slice(0, 3).entries()) {
    const barred = segment.private ? ", in a private pool" : segment.largest_free >= map.request ? `, kept for stream ${segment.stream} or by a setting` : "";
    rows.push({ kind: "free", size: segment.largest_free, text: ["the largest hole", "the second", "the third"][i] + barred });
  }
  rows.push({ kind: "vacant", size: map.device_free, text: "free on the card" });
  const pitch = 19;
  for (const [i, row] of rows.entries()) {
    const width = Math.min(Math.max(row.size * scale, 1), pageWidth());
    const inside = width > pageWidth() - mapLabelWidth + 1;
    draw(picture, "rect", { class: row.kind, x: 0, y: i * pitch, width, height: pitch - 4 });
    const label = { class: i ? "" : "alarm", x: inside ? width - 8 : width + 8, y: i * pitch + 12, "text-anchor": inside ? "end" : "start" };
    draw(picture, "text", label, `${bytes(row.size)}: ${row.text}`);
  }
  return rows.length * pitch + 12;
}

/** @param {SegmentMap} map */
function drawMap(map) {
  const usualRows = 8;
  const width = pageWidth();
  const sizes = map.segments.map((segment) => segment.size);
  const reserved = sizes.reduce((sum, size) => sum + size, 0);
  const labelled = (Math.min(map.request, reserved) * width) / Math.max(width - mapLabelWidth, width / 2);
  const scale = width / Math.max(...sizes, labelled, reserved / usualRows, 1);
  const picture = svg("svg", { class: "map", width, role: "img", "aria-label": `Segments ${map.title}` });
  let x = 0;
  let y = map.request ? drawRequest(picture, map, scale) : 0;
  for (const segment of map.segments) {
    const length = segment.size * scale;
    if (x > 0 && x + length > width + 1) [x, y] = [0, y + mapRow.height + mapRow.gap];
    drawSegment(picture, map, segment, { x, y, scale });
    x += length + Math.min(Math.max(length / 4, 2), 7);
  }
  picture.setAttribute("height", String(y + mapRow.height + mapRow.gap));
  const states = new Set(map.segments.flatMap((segment) => segment.cells.map((cell) => cell.state)));
  const omitted = `${map.omitted} fuller segments, ${bytes(map.omitted_bytes)} in all, are not drawn.`;
  return [picture, legend([...[...states].sort().map((state) => /** @type {[string, string]} */ ([state, stateNames[state]])), map.omitted ? ["", omitted] : null])];
}

/** @param {View} view */
function mapSection({ maps }) {
  if (!maps?.length) return null;
  const body = html("div", "");
  const buttons = maps.map((map) => {
    const button = html("button", "", map.title);
    button.addEventListener("click", () => {
      for (const other of buttons) other.setAttribute("aria-pressed", String(other === button));
      body.replaceChildren(...drawMap(map));
    });
    return button;
  });
  buttons[0].click();
  const note = "Each bar is one piece taken from the card. A tensor must fit in one hole, and only a wholly free piece goes back. Point at a block for its stack.";
  return section("Segment map", html("p", "note", note), html("div", "controls", ...buttons), body);
}
