/* exported leakSection */

/**
 * Draws what each leaking line still held at the lowest point of every step, all to one scale.
 * @param {View} view
 */
function leakSection({ series }) {
  if (!series?.leaks.length) return null;
  const width = pageWidth() - chartMargin.left - chartMargin.right;
  const most = Math.max(...series.leaks.map((leak) => leak.bytes[leak.bytes.length - 1]), 1);
  const tallest = series.leaks.length === 1 ? 120 : 60;
  const pictures = series.leaks.map((leak) => {
    const held = leak.bytes[leak.bytes.length - 1];
    const base = 22 + (held / most) * tallest;
    const x = (/** @type {number} */ event) => (chartMargin.left + (event / series.events) * width).toFixed(1);
    const stairs = leak.events.map((event, i) => `H${x(event)}V${(base - (leak.bytes[i] / most) * tallest).toFixed(1)}`).join("");
    const picture = svg("svg", { width: pageWidth(), height: base + 4, role: "img", "aria-label": `Growth at ${leak.site}` });
    draw(picture, "path", { class: "leaked", d: `M${x(leak.events[0])} ${base}${stairs}H${x(series.events)}V${base}Z` });
    draw(picture, "text", { class: "strong", x: chartMargin.left, y: 15 }, leak.site);
    draw(picture, "text", { class: "strong", x: x(series.events), y: 15, "text-anchor": "end" }, bytes(held));
    return picture;
  });
  return section("What each step leaves behind", html("p", "note", "Memory from one line that is still live at the lowest point of each step."), ...pictures);
}
