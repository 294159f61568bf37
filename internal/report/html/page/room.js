/* exported roomSection */

/**
 * Sets the failed request against what was not live. It either fits there, or runs past the end.
 * @param {View} view
 */
function roomSection(view) {
  const oom = view.report?.oom;
  if (!oom || view.verdict === "inconclusive" || oom.requested === null || oom.allocated === null || oom.reserved === null) return null;
  const leaks = view.report?.findings.filter((finding) => finding.code === "leak") ?? [];
  const leaked = Math.min(leaks.reduce((sum, leak) => sum + (leak.bytes ?? 0), 0), oom.allocated);
  const room = oom.reserved + (oom.device_free ?? 0);
  const outside = Math.max(oom.card.reduce((sum, part) => sum + part.bytes, 0) - room, 0);
  /** @type {[string, string, number][]} */
  const everyPart = [
    ["live", "live tensors", oom.allocated - leaked],
    ["leaked", "leaked tensors", leaked],
    ["free", "cached, unused", oom.reserved - oom.allocated],
    ["vacant", "free on the card", oom.device_free ?? 0],
    ["other", "contexts and other processes", outside],
  ];
  const parts = everyPart.filter((part) => part[2] > 0);
  const needed = oom.allocated + oom.requested;
  const width = pageWidth();
  const scale = width / Math.max(room + outside, needed, 1);
  const picture = svg("svg", { width, height: 92, role: "img", "aria-label": "The failed request against the job's room" });

  let x = 0;
  for (const [kind, name, size] of parts) {
    explain(draw(picture, "rect", { class: kind, x, y: 20, width: Math.max(size * scale, 1), height: 26 }), () => [`${name}: ${bytes(size)}`]);
    x += size * scale;
  }
  draw(picture, "rect", { class: "request", x: oom.allocated * scale, y: 50, width: Math.max(oom.requested * scale, 2), height: 20 });
  draw(picture, "line", { class: "limit", x1: room * scale, x2: room * scale, y1: 15, y2: 74 });
  /**
   * @param {string} className
   * @param {number} at
   * @param {number} y
   * @param {string} text
   */
  const label = (className, at, y, text) => draw(picture, "text", { class: className, x: at, y, "text-anchor": at > width / 2 ? "end" : "start" }, text);
  label("strong", room * scale, 12, `${view.verdict === "limit" ? "the room, but for the cap" : "the job's room"}: ${bytes(room)}`);
  const readings = { fragmentation: "would fit if the unused memory were in one piece", limit: "would fit, but a cap refused it" };
  const fits = readings[/** @type {keyof typeof readings} */ (view.verdict)] ?? `found ${bytes(room - oom.allocated)} left, in pieces`;
  label("alarm", needed * scale, 87, `the ${bytes(oom.requested)} request ${needed > room ? `is ${bytes(needed - room)} too much` : fits}`);
  return section("Was there room?", picture, legend(parts.map(([kind, name, size]) => [kind, `${name} ${bytes(size)}`])));
}
