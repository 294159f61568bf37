/* exported roomSection */

/**
 * Sets what the job asked for against what it had. It either fits there, or runs past the end.
 * @param {View} view
 */
function roomSection({ report }) {
  const room = report?.room;
  if (!room) return null;
  const width = pageWidth();
  const scale = width / Math.max(room.parts.reduce((sum, part) => sum + part.bytes, 0), room.bytes, room.to, 1);
  const picture = svg("svg", { width, height: 92, role: "img", "aria-label": `${room.label}; ${room.request}` });

  let x = 0;
  for (const part of room.parts) {
    const shape = { class: part.style, x, y: 20, width: Math.max(part.bytes * scale, 1), height: 26 };
    explain(draw(picture, "rect", shape), () => [`${part.name}: ${bytes(part.bytes)}`]);
    x += part.bytes * scale;
  }
  const requestWidth = Math.max((room.to - room.from) * scale, 2);
  draw(picture, "rect", { class: "request", x: room.from * scale, y: 50, width: requestWidth, height: 20 });
  draw(picture, "line", { class: "limit", x1: room.bytes * scale, x2: room.bytes * scale, y1: 15, y2: 74 });
  /**
   * @param {string} className
   * @param {number} at
   * @param {number} y
   * @param {string} text
   */
  const label = (className, at, y, text) =>
    draw(picture, "text", { class: className, x: at, y, "text-anchor": at > width / 2 ? "end" : "start" }, text);
  label("strong", room.bytes * scale, 12, room.label);
  label("alarm", room.to * scale, 87, room.request);
  const key = legend(room.parts.map((part) => [part.style, `${part.name} ${bytes(part.bytes)}`]));
  return section("Was there room?", picture, key);
}
