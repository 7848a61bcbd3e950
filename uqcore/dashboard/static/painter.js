// Has Plotly paint each chart, and again when its size or the theme changes.

import { add } from "./dom.js";

export function createPainter(root, url) {
  const figures = new Map();
  let Plotly, stopped;
  const paint = (plot) => paintPlot(Plotly, plot, figures.get(plot), root);
  const sizes = new ResizeObserver((changes) => changes.forEach(({ target }) => paint(target)));
  // The panel's colour has a 1 ms transition, whose end tells of a change of theme.
  root.ontransitionend = ({ target }) =>
    target === root && Plotly && [...figures.keys()].forEach(paint);

  return {
    add(plot, figure) {
      figures.set(plot, figure);
      loadPlotly(url).then(
        (loaded) => {
          Plotly = loaded;
          if (!stopped) sizes.observe(plot);
        },
        (error) => (plot.textContent = error.message),
      );
    },
    stop() {
      stopped = true;
      root.ontransitionend = null;
      sizes.disconnect();
      for (const plot of figures.keys()) Plotly?.purge(plot);
    },
  };
}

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

function paintPlot(Plotly, plot, figure, root) {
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
