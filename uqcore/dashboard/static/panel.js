// Streamlit calls this on every rerun. The panel is rebuilt only when its blocks change.
export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".uq-panel") ?? add(parentElement, "div", "uq-panel uq-stack");
  root.report = setTriggerValue;
  if (root.drawn !== data.blocks) build(root, data);
  return () => root.dispose?.();
}

function build(root, data) {
  const open = [...root.querySelectorAll("details[open] > summary")].map((each) => each.textContent);
  root.dispose?.();
  root.replaceChildren();
  root.drawn = data.blocks;
  const followers = createFollowers(root, data.alphas);
  const panel = {
    plots: [],
    follow: followers.add,
    whenSeen: followers.whenSeen,
    act(element, action) {
      if (!action || !data.clickable) return;
      element.classList.add("uq-action");
      element.tabIndex = 0;
      element.onclick = () => root.report("clicked", action);
      element.addEventListener("keydown", ({ key }) => key === "Enter" && element.click());
    },
  };
  for (const block of JSON.parse(data.blocks)) drawBlock(root, block, panel);
  for (const summary of root.querySelectorAll("summary")) {
    summary.parentElement.open = open.includes(summary.textContent);
  }

  followers.start();
  const stopPainting = panel.plots.length ? keepPainted(root, panel.plots, data.plotly) : () => {};
  root.dispose = () => {
    followers.stop();
    stopPainting();
    root.drawn = root.dispose = undefined;
  };
}

// Paints the charts, and again when their size or the theme changes.
function keepPainted(root, plots, url) {
  let Plotly, stopped;
  const paint = (chosen) => chosen.forEach((each) => paintPlot(Plotly, each, root));
  const sizes = new ResizeObserver((changes) =>
    paint(plots.filter(({ plot }) => changes.some(({ target }) => target === plot))),
  );
  loadPlotly(url).then(
    (loaded) => {
      if (stopped) return;
      Plotly = loaded;
      for (const { plot } of plots) sizes.observe(plot);
      // The panel's colour has a 1 ms transition, whose end tells of a change of theme.
      root.ontransitionend = ({ target }) => target === root && paint(plots);
    },
    (error) => plots.forEach(({ plot }) => (plot.textContent = error.message)),
  );
  return () => {
    stopped = true;
    root.ontransitionend = null;
    sizes.disconnect();
    for (const { plot } of plots) Plotly?.purge(plot);
  };
}
