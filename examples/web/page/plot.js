// Updates as bars and frames as dots, on one scale, with the newest second on the right.
/* exported TrafficPlot */
"use strict";

const PIXELS_PER_SECOND = 18;
const KEPT_SAMPLES = 120;
const MARGIN = { left: 40, top: 10, bottom: 8 };

class TrafficPlot {
  /**
   * The broker publishes a counter each second that it changes, so a quiet second has no sample.
   * @type {Record<"updates" | "frames", { at: number, count: number }[]>}
   */
  #samples = { updates: [], frames: [] };
  #canvas;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
  }

  /**
   * @param {"updates" | "frames"} series
   * @param {number} count
   */
  add(series, count) {
    if (count > 0) {
      const kept = this.#samples[series].slice(-KEPT_SAMPLES);
      this.#samples[series] = [...kept, { at: performance.now(), count }];
    }
  }

  /** @param {"updates" | "frames"} series */
  rate(series) {
    const newest = this.#samples[series].at(-1);
    return newest && performance.now() - newest.at < 1500 ? newest.count : 0;
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    this.#canvas.width = width * devicePixelRatio;
    this.#canvas.height = height * devicePixelRatio;
    const pen = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(this.#canvas);

    const updates = this.#visible("updates", width);
    const frames = this.#visible("frames", width);
    const top = TrafficPlot.#axisTop(Math.max(4, ...updates.map(({ count }) => count)));
    const floor = height - MARGIN.bottom;
    /** @param {number} count */
    const y = (count) => floor - (count / top) * (floor - MARGIN.top);

    pen.font = `11px ${style.fontFamily}`;
    pen.textAlign = "right";
    pen.textBaseline = "middle";
    for (const count of [0, top / 2, top]) {
      pen.fillStyle = style.getPropertyValue("--line");
      pen.fillRect(MARGIN.left, y(count), width, 1);
      pen.fillStyle = style.getPropertyValue("--muted");
      pen.fillText(count.toLocaleString(), MARGIN.left - 8, y(count));
    }

    pen.fillStyle = style.getPropertyValue("--updates");
    for (const { x, count } of updates) {
      pen.beginPath();
      pen.roundRect(x - 6, y(count), 12, floor - y(count), [3, 3, 0, 0]);
      pen.fill();
    }

    pen.fillStyle = style.getPropertyValue("--frames");
    pen.strokeStyle = style.getPropertyValue("--card");
    pen.lineWidth = 4;
    for (const { x, count } of frames) {
      pen.beginPath();
      pen.arc(x, y(count), 4, 0, 2 * Math.PI);
      pen.stroke();
      pen.fill();
    }
  }

  /**
   * @param {"updates" | "frames"} series
   * @param {number} width
   */
  #visible(series, width) {
    const now = performance.now();
    return this.#samples[series]
      .map(({ at, count }) => ({ x: width - 6 - ((now - at) / 1000) * PIXELS_PER_SECOND, count }))
      .filter(({ x }) => x >= MARGIN.left + 6);
  }

  /**
   * The next round number whose half is whole too.
   * @param {number} highest
   */
  static #axisTop(highest) {
    const step = 2 * 10 ** Math.floor(Math.log10(highest / 2));
    return Math.ceil(highest / step) * step;
  }
}
