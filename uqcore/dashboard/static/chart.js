// Plotly draws a chart once. Only CSS moves with α, which is what keeps a drag smooth.

import { add } from "./dom.js";

const LINE_KEYS = ["━━", "╸╸╸", "••••", "╸•╸", "━ ━", "━•━"];
const POINT_KEYS = ["●", "■", "◆", "▲", "▼", "✚"];

export function drawChart(parent, block, panel) {
  const box = add(parent, "figure", "uq-chart");
  if (block.title) add(box, "figcaption", "", block.title);
  const frame = add(box, "div", "uq-frame");
  const plot = add(frame, "div", "uq-plot");
  const { margin, xaxis, yaxis } = block.figure.layout;
  frame.setAttribute("role", "img");
  frame.setAttribute("aria-label", `${yaxis.title.text} against ${xaxis.title.text}`);
  panel.paint(plot, block.figure);

  const area = add(frame, "div", "uq-area");
  area.style.inset = `${margin.t}px ${margin.r}px ${margin.b}px ${margin.l}px`;
  const along = (value, { range: [low, high] }) => (100 * (value - low)) / (high - low);
  if (block.rule) {
    const rule = add(area, "div", "uq-rule");
    panel.follow((step) => (rule.style.left = `${along(block.rule[step], xaxis)}%`));
  }
  for (const { x, y, colour, name } of block.markers) {
    const marker = add(area, "div", name ? "uq-marker uq-ring" : "uq-marker");
    marker.style.setProperty("--colour", colour);
    panel.follow((step) => {
      marker.hidden = x[step] === null || y[step] === null;
      marker.style.left = `${along(x[step], xaxis)}%`;
      marker.style.bottom = `${along(y[step], yaxis)}%`;
    });
  }
  drawKey(box, block);
  return box;
}

function drawKey(box, block) {
  const key = add(box, "div", "uq-key");
  const entry = (symbol, colour, name) => {
    const item = add(key, "span");
    add(item, "b", "", symbol).style.color = colour;
    item.append(name);
  };
  for (const { name, colour, style, variant } of block.key) {
    const symbols = style === "points" ? POINT_KEYS : LINE_KEYS;
    entry(symbols[style === "guide" ? 1 : variant % symbols.length], colour, name);
  }
  for (const { name } of block.markers) if (name) entry("◯", "inherit", name);
  const link = add(key, "a", "", "CSV");
  link.download = `${block.name}.csv`;
  link.href = `data:text/csv;charset=utf-8,%EF%BB%BF${encodeURIComponent(block.csv)}`;
  link.title = "Download this chart's numbers";
}
