/* exported sitesSection, whatIfSection, usageSection */

/**
 * @param {number} part
 * @param {number} whole
 */
function meter(part, whole) {
  const bar = html("i", "");
  bar.style.width = percent(part, whole);
  return html("span", "meter", bar);
}

/**
 * @param {string} heading
 * @param {[Content, number][]} rows
 * @param {number} whole
 */
function shares(heading, rows, whole) {
  return table("rrll", ["size", "share", "", heading], rows.map(([name, size]) => [bytes(size), percent(size, whole), meter(size, whole), name]));
}

/** @param {View} view */
function sitesSection({ report }) {
  const peak = report?.peak;
  if (!peak?.sites.length) return null;
  const mostRows = 10;
  /** @type {[Content, number][]} */
  const sites = peak.sites.slice(0, mostRows).map(({ site, bytes: size }) => {
    const name = html("code", "", siteName(site));
    name.title = site?.file ?? "";
    return [name, size];
  });
  const rest = sites.reduce((left, [, size]) => left - size, peak.allocated);
  if (rest > 0) sites.push(["other lines", rest]);
  const kinds = peak.kinds.filter((kind) => kind.kind !== "unknown" && kind.bytes >= peak.allocated / 100);
  const kindsNote = `By kind, inferred: ${kinds.map((kind) => `${kind.kind} ${percent(kind.bytes, peak.allocated)}`).join(", ")}.`;
  return section(`What fills the peak of ${bytes(peak.allocated)}`, kinds.length ? html("p", "", kindsNote) : null, shares("line", sites, peak.allocated));
}

/** @param {View} view */
function whatIfSection({ whatif }) {
  if (!whatif) return null;
  const most = Math.max(...whatif.rows.map((row) => row.peak_reserved));
  const rows = whatif.rows.map((row) => [
    html("code", "", row.name), row.outcome, bytes(row.peak_reserved), meter(row.peak_reserved, most), String(row.retries),
  ]);
  return section(
    "What other allocator settings would do",
    html("p", "note", `Replayed in ${whatif.room === null ? "unlimited room" : `a room of ${bytes(whatif.room)}`}.`),
    table("llrlr", ["settings (* recorded)", "outcome", "peak reserved", "", "retries"], rows),
    ...whatif.caveats.map((caveat) => html("p", "note", caveat)),
  );
}

/** @param {View} view */
function usageSection({ report }) {
  if (!report?.end) return null;
  /** @type {[string, Usage | null | undefined][]} */
  const everyMoment = [["at the failure", report.oom?.usage], ["at the peak", report.peak?.usage], ["at the end", report.end]];
  const moments = everyMoment.flatMap(([name, usage]) => (usage ? [{ name, usage }] : []));
  /** @type {[string, keyof Usage][]} */
  const figures = [
    ["allocated (live tensors)", "allocated"], ["cached, unused", "cached_unused"], ["\u2003stranded between tensors", "stranded"],
    ["\u2003releasable", "releasable"], ["\u2003in private pools", "private_pools"], ["\u2003waiting for a stream", "pending_free"],
    ["reserved (taken from the card)", "reserved"],
  ];
  const rows = figures.map(([name, key]) => [name, ...moments.map(({ usage }) => bytes(usage[key]))]);
  rows.push(["unused share", ...moments.map(({ usage }) => percent(usage.cached_unused, usage.reserved))]);
  const reading = html("p", "note", "At the peak, under 10% unused is normal and over 30% is wasteful.");
  return section("Where the bytes are", table("lrrr", ["", ...moments.map(({ name }) => name)], rows), reading);
}
