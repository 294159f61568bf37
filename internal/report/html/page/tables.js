/* exported tableSection */

/** @param {number} share from 0 to 1 */
function meter(share) {
  const bar = html("i", "");
  bar.style.width = `${100 * share}%`;
  return html("span", "meter", bar);
}

/** @param {Table | null | undefined} table */
function tableSection(table) {
  if (!table?.rows) return null;
  /**
   * @param {"th" | "td"} tag
   * @param {Content[]} cells
   */
  const row = (tag, cells) =>
    html("tr", "", ...cells.map((cell, i) => html(tag, table.align[i] === "r" ? "number" : "words", cell)));
  const rows = table.rows.map((cells, i) => row("td", table.shares ? [...cells, meter(table.shares[i])] : cells));
  return section(
    table.title,
    table.lead ? html("p", "", table.lead) : null,
    html("table", "", row("th", table.header), ...rows),
    ...(table.notes ?? []).map((note) => html("p", "note", note)),
  );
}
