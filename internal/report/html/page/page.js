/** @type {PageData} */
const data = JSON.parse(byID("data").textContent);
let shown = data.focus;

/** @param {View} view */
function answerOf({ report }) {
  if (!report) return html("p", "note", "The page had no room for the rest of this report. Analyse its file alone.");
  const { heading, reasons } = report;
  const fixes = report.fixes.map((fix) =>
    html("li", "", fix.text, fix.paste ? html("pre", "", fix.paste.join("\n")) : null));
  return html(
    "div", "answer",
    reasons.length ? section(heading, html("ul", "", ...reasons.map((reason) => html("li", "", reason)))) : null,
    fixes.length ? section("Fix", html("ol", "", ...fixes)) : null,
  );
}

/** @param {"sites" | "whatif" | "usage" | "places"} name */
function sectionOfTable(name) {
  return (/** @type {View} */ view) => tableSection(view.report?.[name]);
}

/**
 * The pictures that explain the verdict come first.
 * @param {string} verdict
 */
function sectionsFor(verdict) {
  const sitesSection = sectionOfTable("sites");
  const first = {
    fragmentation: [mapSection],
    leak: [chartSection, leakSection],
    shortfall: [chartSection, sitesSection],
  }[verdict] ?? [];
  const tables = [sectionOfTable("whatif"), sectionOfTable("usage"), sectionOfTable("places")];
  return new Set([roomSection, ...first, chartSection, leakSection, sitesSection, mapSection, ...tables]);
}

function render() {
  const view = data.views[shown];
  document.title = `${view.verdict}: ${view.label} (gpumem)`;
  hideTip();
  byID("report").replaceChildren(html(
    "div", "",
    html("h1", "", html("span", `verdict ${view.verdict}`, view.verdict), " ", html("small", "", `${view.confidence} confidence`)),
    html("p", "summary", view.summary),
    view.report?.senders ? html("p", "", view.report.senders) : null,
    ...(view.report?.notes ?? []).map((note) => html("p", "note", `Note: ${note}`)),
    answerOf(view),
    view.report && view.undrawn ? html("p", "note", "The page had no room for this report's drawings. Analyse its file alone.") : null,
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
  return [select, html("span", "", `Of ${data.views.length} reports, ${overview.focus}. ${overview.missing}`)];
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
