// Draws what an allocation's tasks use. Agents keep no history, so a chart begins when its page is opened.

import { sleep } from "./live.js";

const INTERVAL = 2000;
/** Three minutes. */
const SAMPLES = 90;
/** The `viewBox` of a chart. */
const [WIDTH, HEIGHT] = [300, 70];

/** @typedef {{tasks: Record<string, Record<string, number>>, error?: string}} Usage */

/** @type {WeakMap<Element, number[]>} */
const histories = new WeakMap();

export async function drawCharts() {
  const tasks = document.getElementById("tasks");
  while (tasks && tasks.isConnected) {
    const charts = Array.from(tasks.querySelectorAll("figure"));
    if (charts.length > 0 && !document.hidden) {
      /** @type {Usage} */
      const usage = await fetch(String(tasks.dataset.usage))
        .then((response) => response.json())
        .catch(() => ({ tasks: {}, error: "The agent does not answer." }));
      charts.forEach((chart) => record(chart, usage));
    }
    await sleep(INTERVAL);
  }
}

/**
 * @param {HTMLElement} chart
 * @param {Usage} usage
 */
function record(chart, usage) {
  const { task = "", measure = "", unit } = chart.dataset;
  const value = (usage.tasks[task] || {})[measure];
  const figure = chart.querySelector("strong");
  chart.title = usage.error || "";
  if (figure) figure.textContent = value === undefined ? "unknown" : `${value.toFixed(value < 10 ? 1 : 0)} ${unit}`;
  if (value === undefined) return;
  const history = [...(histories.get(chart) || [value]), value].slice(-SAMPLES);
  histories.set(chart, history);
  draw(chart, history);
}

/**
 * The dashed line is what the task has reserved. A short history is stretched over the whole width.
 * @param {HTMLElement} chart
 * @param {number[]} history
 */
function draw(chart, history) {
  const reserved = Number(chart.dataset.reserved);
  const top = 1.15 * Math.max(reserved, ...history, 1);
  const y = (/** @type {number} */ value) => (HEIGHT - 1 - (value / top) * HEIGHT).toFixed(1);
  const points = history.map((value, at) => `${((at * WIDTH) / (history.length - 1)).toFixed(1)},${y(value)}`).join(" ");
  for (const [shape, attribute, value] of [
    ["line", "transform", `translate(0 ${y(reserved)})`],
    ["polyline", "points", points],
    ["polygon", "points", `0,${HEIGHT} ${points} ${WIDTH},${HEIGHT}`],
  ]) {
    chart.querySelectorAll(shape).forEach((element) => element.setAttribute(attribute, value));
  }
}
