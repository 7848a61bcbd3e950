// Plotly draws a chart once. Only CSS moves with α, which is what keeps a drag smooth.

function loadPlotly(url) {
  // Streamlit's own charts also assign window.Plotly, so keep a private reference.
  return (window.uqPlotly ??= new Promise((resolve, reject) => {
    const script = add(document.head, "script");
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      delete window.uqPlotly;
      reject(new Error("The charts could not be loaded. Reload the page."));
    };
    script.src = url;
  }));
}

const LINE_KEYS = ["━━", "╸╸╸", "••••", "╸•╸", "━ ━", "━•━"];
const POINT_KEYS = ["●", "■", "◆", "▲", "▼", "✚"];

function drawChart(parent, block, panel) {
  const box = add(parent, "figure", "uq-chart");
  if (block.title) add(box, "figcaption", "", block.title);
  const frame = add(box, "div", "uq-frame");
  const plot = add(frame, "div", "uq-plot");
  const { margin, xaxis, yaxis } = block.figure.layout;
  frame.setAttribute("role", "img");
  frame.setAttribute("aria-label", `${yaxis.title.text} against ${xaxis.title.text}`);
  panel.plots.push({ plot, figure: block.figure });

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

function paintPlot(Plotly, { plot, figure }, root) {
  if (!plot.offsetWidth) return; // Folded away: it is painted when it gets a size.
  const { color, fontFamily } = getComputedStyle(root);
  const { data, layout } = structuredClone(figure);
  Object.assign(layout, {
    width: plot.offsetWidth,
    height: plot.offsetHeight,
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    showlegend: false,
    dragmode: false,
    font: { color, family: fontFamily, size: 12 },
  });
  layout.xaxis.gridcolor = layout.yaxis.gridcolor = "rgba(128, 128, 128, 0.18)";
  Plotly.react(plot, data, layout, { displayModeBar: false });
}
