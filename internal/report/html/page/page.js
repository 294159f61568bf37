/** @type {PageData} */
const data = JSON.parse(byID("data").textContent);
let shown = data.focus;

/** @param {View} view */
function answerOf({ report, verdict }) {
  if (!report) return html("p", "note", "The page had no room for the rest of this report. Analyse its file alone.");
  const mostLeaks = 3;
  const lesserLeaks = report.findings.filter((finding) => finding.code === "leak").slice(mostLeaks);
  const reasons = report.findings.filter((finding) => !lesserLeaks.includes(finding)).map((finding) => `${finding.text}.`);
  if (lesserLeaks.length) reasons.push(`Other lines leak ${bytes(lesserLeaks.reduce((sum, leak) => sum + (leak.bytes_per_step ?? 0), 0))} a step between them.`);
  const largest = report.peak?.sites[0];
  if (verdict === "shortfall" && largest?.site) reasons.unshift(`${siteName(largest.site)} holds the most at the peak, ${bytes(largest.bytes)}.`);
  if (report.oom?.site) reasons.push(`The failed request came from ${siteName(report.oom.site)}.`);
  const fixes = report.fixes.map((fix) => html("li", "", fix.text, fix.paste ? html("pre", "", fix.paste.join("\n")) : null));
  const heading = verdict === "healthy" || verdict === "inconclusive" ? "Seen" : "Why";
  return html(
    "div", "answer",
    reasons.length ? section(heading, html("ul", "", ...reasons.map((reason) => html("li", "", reason)))) : null,
    fixes.length ? section("Fix", html("ol", "", ...fixes)) : null,
  );
}

/**
 * The pictures that explain the verdict come first.
 * @param {string} verdict
 */
function sectionsFor(verdict) {
  const first = { fragmentation: [mapSection], leak: [chartSection, leakSection], shortfall: [chartSection, sitesSection] }[verdict] ?? [];
  return new Set([roomSection, ...first, chartSection, leakSection, sitesSection, mapSection, whatIfSection, usageSection]);
}

function render() {
  const view = data.views[shown];
  document.title = `${view.verdict}: ${view.label} (gpumem)`;
  hideTip();
  byID("report").replaceChildren(html(
    "div", "",
    html("h1", "", html("span", `verdict ${view.verdict}`, view.verdict), " ", html("small", "", `${view.confidence} confidence`)),
    html("p", "summary", view.summary),
    ...(view.report?.warnings ?? []).map((warning) => html("p", "note", `Note: ${warning.text}`)),
    answerOf(view),
    view.report?.peak && !view.series ? html("p", "note", "The page had no room for this report's drawings. Analyse its file alone.") : null,
    ...[...sectionsFor(view.verdict)].map((sectionOf) => sectionOf(view)),
  ));
}

/** @param {Overview} overview */
function rankPicker(overview) {
  const select = html("select", "");
  select.setAttribute("aria-label", "Report to show");
  for (const members of overview.groups) {
    const group = select.appendChild(html("optgroup", ""));
    group.label = `${data.views[members[0]].verdict}: ${members.length} of ${data.views.length}`;
    for (const index of members) {
      const view = data.views[index];
      group.append(new Option(`${view.label}: ${view.verdict}`, String(index), false, index === shown));
    }
  }
  select.addEventListener("change", () => {
    shown = Number(select.value);
    render();
  });
  const mostNamed = 20;
  const missing = overview.missing_ranks;
  const named = missing.slice(0, mostNamed).join(", ") + (missing.length > mostNamed ? ` and ${missing.length - mostNamed} more` : "");
  return [select, html("span", "", `Of ${data.views.length} reports, ${data.views[data.focus].label} ${overview.reason}.`, missing.length ? ` Missing ranks: ${named}.` : null)];
}

byID("picker").append(...(data.overview ? rankPicker(data.overview) : [data.views[0].label]));
render();

// Drawings are made to measure, so they are made again when the width changes.
let drawnWidth = pageWidth();
new ResizeObserver(() => {
  if (pageWidth() !== drawnWidth) {
    drawnWidth = pageWidth();
    requestAnimationFrame(render);
  }
}).observe(byID("picker"));
