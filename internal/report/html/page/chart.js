/* exported chartSection */

const chartMargin = { left: 72, right: 14, top: 32, bottom: 34 };
const chartHeight = 280;

/** Memory over the trace. The window runs from one point of the series up to, but not including, another. */
class Chart {
  /**
   * @param {Series} series
   * @param {Failure | null} oom
   */
  constructor(series, oom) {
    this.series = series;
    this.oom = oom;
    this.from = 0;
    this.to = series.high.length;
    this.width = pageWidth() - chartMargin.left - chartMargin.right;
    this.top = 1;
    this.leaked = this.leakedByPoint();
    this.picture = svg("svg", { class: "chart", width: pageWidth(), height: chartHeight, role: "img", "aria-label": "Memory over time" });
    this.reset = html("button", "", "Show all");
    this.reset.addEventListener("click", () => this.zoom(0, series.high.length));
    this.picture.addEventListener("dblclick", () => this.reset.click());
    this.followPointer();
    this.zoom(0, series.high.length);
  }

  /** @param {number} point */
  eventAt(point) {
    return Math.ceil((point * this.series.events) / this.series.high.length);
  }

  /** Adds up what the leaking lines held at the last floor before each point. */
  leakedByPoint() {
    const sums = this.series.low.map(() => 0);
    for (const leak of this.series.leaks) {
      let floors = 0;
      for (const point of sums.keys()) {
        while (floors < leak.events.length && leak.events[floors] <= this.eventAt(point)) floors++;
        sums[point] += leak.bytes[floors - 1] ?? 0;
      }
    }
    return sums.map((sum, point) => Math.min(sum, this.series.low[point]));
  }

  /** @param {number} event */
  x(event) {
    const first = this.eventAt(this.from);
    return chartMargin.left + ((event - first) / (this.eventAt(this.to) - first)) * this.width;
  }

  /** @param {number} size */
  y(size) {
    return chartHeight - chartMargin.bottom - (size / this.top) * (chartHeight - chartMargin.top - chartMargin.bottom);
  }

  /** @param {number} event */
  shows(event) {
    return event >= this.eventAt(this.from) && event < this.eventAt(this.to);
  }

  /**
   * Returns the points under a column of pixels: always at least one.
   * @param {number} column
   */
  pointsUnder(column) {
    const at = (/** @type {number} */ c) => this.from + Math.floor((c * (this.to - this.from)) / this.width);
    const first = Math.min(at(column), this.to - 1);
    return [first, Math.max(at(column + 1), first + 1)];
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  zoom(from, to) {
    [this.from, this.to] = [from, to];
    this.reset.disabled = to - from === this.series.high.length;
    const oom = this.oom && this.shows(this.oom.event) ? this.oom : null;
    const reserved = Math.max(...this.series.reserved.slice(from, to), 1);
    // A request of a hundred times the card would flatten everything else, so it runs off the top.
    this.top = Math.max(reserved, Math.min((oom?.allocated ?? 0) + (oom?.requested ?? 0), 2 * reserved));
    this.picture.replaceChildren();
    this.drawAxes();
    this.drawArea("free", this.series.reserved, Math.max);
    this.drawArea("live range", this.series.high, Math.max);
    this.drawArea("live", this.series.low, Math.min);
    this.drawArea("leaked", this.leaked, Math.min);
    this.drawMarks();
    if (oom) this.drawFailure(oom);
  }

  drawAxes() {
    const step = 2 ** Math.ceil(Math.log2(this.top / 6));
    for (let size = 0; size <= this.top; size += step) {
      draw(this.picture, "line", { x1: chartMargin.left, x2: chartMargin.left + this.width, y1: this.y(size), y2: this.y(size) });
      draw(this.picture, "text", { x: chartMargin.left - 8, y: this.y(size) + 4, "text-anchor": "end" }, bytes(size).replace(".00", ""));
    }
    draw(this.picture, "text", { class: "first", x: chartMargin.left, y: chartHeight - 6 }, `event ${this.eventAt(this.from)}`);
    draw(this.picture, "text", { x: chartMargin.left + this.width, y: chartHeight - 6, "text-anchor": "end" }, `event ${this.eventAt(this.to) - 1}`);
  }

  /**
   * @param {string} className
   * @param {number[]} sizes
   * @param {(...sizes: number[]) => number} pick which of a column's sizes to draw, so that no peak or floor is lost
   */
  drawArea(className, sizes, pick) {
    let path = `M${chartMargin.left} ${this.y(0)}`;
    for (let column = 0; column < this.width; column++) {
      path += `V${this.y(pick(...sizes.slice(...this.pointsUnder(column)))).toFixed(1)}h1`;
    }
    draw(this.picture, "path", { class: className, d: `${path}V${this.y(0)}Z` });
  }

  drawMarks() {
    /**
     * @param {number[]} events
     * @param {number} spacing the least pixels between two marks
     * @param {(x: number) => void} mark
     */
    const each = (events, spacing, mark) => {
      let last = -Infinity;
      for (const event of events) {
        if (this.shows(event) && this.x(event) - last >= spacing) mark((last = this.x(event)));
      }
    };
    each(this.series.steps, 3, (x) => draw(this.picture, "line", { class: "step", x1: x, x2: x, y1: this.y(0), y2: this.y(0) + 7 }));
    each(this.series.retries, 5, (x) => draw(this.picture, "text", { class: "strong", x, y: chartMargin.top - 4, "text-anchor": "middle" }, "▾"));
    each(this.series.caught, 5, (x) => draw(this.picture, "text", { class: "alarm", x, y: chartMargin.top - 4, "text-anchor": "middle" }, "○"));
  }

  /** @param {Failure} oom */
  drawFailure(oom) {
    const x = this.x(oom.event + 0.5);
    const live = oom.allocated;
    const top = this.y(Math.min(live + oom.requested, this.top));
    draw(this.picture, "rect", { class: "request", x: x - 5, y: top, width: 10, height: Math.max(this.y(live) - top, 2) });
    draw(this.picture, "line", { class: "limit", x1: x, x2: x, y1: 16, y2: top });
    draw(this.picture, "text", { class: "alarm", x: x + 5, y: 12, "text-anchor": "end" }, "out of memory ✕");
  }

  followPointer() {
    /** @param {PointerEvent} event */
    const columnOf = (event) => {
      const column = event.clientX - this.picture.getBoundingClientRect().left - chartMargin.left;
      return Math.floor(Math.min(Math.max(column, 0), this.width - 1));
    };
    const selection = svg("rect", { class: "selection", y: chartMargin.top, height: chartHeight - chartMargin.top - chartMargin.bottom });
    /** @type {number | null} */
    let anchor = null;
    this.picture.addEventListener("pointerdown", (event) => {
      anchor = columnOf(event);
      this.picture.setPointerCapture(event.pointerId);
    });
    this.picture.addEventListener("pointermove", (event) => {
      const column = columnOf(event);
      selection.setAttribute("x", String(chartMargin.left + Math.min(anchor ?? column, column)));
      selection.setAttribute("width", String(Math.abs((anchor ?? column) - column) + 1));
      this.picture.append(selection);
      showTip(event, this.describe(column));
    });
    this.picture.addEventListener("pointerup", (event) => {
      const leastDrag = 4;
      const [left, right] = [anchor ?? columnOf(event), columnOf(event)].sort((a, b) => a - b);
      anchor = null;
      if (right - left >= leastDrag) this.zoom(this.pointsUnder(left)[0], this.pointsUnder(right)[1]);
    });
    this.picture.addEventListener("pointerleave", () => {
      anchor = null;
      selection.remove();
      hideTip();
    });
  }

  /** @param {number} column */
  describe(column) {
    const [first, end] = this.pointsUnder(column);
    const low = bytes(Math.min(...this.series.low.slice(first, end)));
    const high = bytes(Math.max(...this.series.high.slice(first, end)));
    return [
      html("b", "", `event ${this.eventAt(first)}`),
      html("div", "", `allocated ${low === high ? high : `${low} to ${high}`}`),
      html("div", "", `reserved ${bytes(Math.max(...this.series.reserved.slice(first, end)))}`),
    ];
  }
}

/** @param {View} view */
function chartSection({ series }) {
  if (!series) return null;
  const chart = new Chart(series, series.failure);
  const key = legend([
    ["live", "allocated: live tensors"],
    series.leaks.length ? ["leaked", "of which leaked"] : null,
    ["free", "reserved: taken from the card"],
    series.failure ? ["request", "the failed request"] : null,
    series.steps.length ? ["", "╵ step"] : null,
    series.retries.length ? ["", "▾ retry after emptying the cache"] : null,
    series.caught.length ? ["", "○ caught error"] : null,
    ["", "Drag to zoom."],
  ]);
  key.append(chart.reset);
  return section("Memory over time", chart.picture, key);
}
