// Streamlit calls this on every rerun. The panel is rebuilt only when its blocks change.
export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".uq-panel") ?? add(parentElement, "div", "uq-panel uq-stack");
  root.report = setTriggerValue;
  const content = new TextDecoder().decode(data);
  if (root.drawn !== content) build(root, ...JSON.parse(content));
  root.drawn = content;
  return () => root.dispose?.();
}

const PHONE = "(max-width: 640px)";

function build(root, { alphas, plotly, clickable, subject }, blocks) {
  const open = [...root.querySelectorAll("details[open] > summary")].map((each) => each.textContent);
  const pressed = root.querySelector("button:focus")?.textContent;
  root.dispose?.();
  root.replaceChildren();
  const followers = createFollowers(root, alphas);
  const painter = createPainter(root, plotly);
  const panel = {
    paint: painter.add,
    follow: followers.add,
    whenSeen: followers.whenSeen,
    // A folded section costs nothing until it is opened. One that was open stays so.
    whenOpened(details, fill) {
      details.open = open.includes(details.firstChild.textContent);
      if (details.open) return fill();
      const opened = () => {
        fill();
        followers.catchUp();
      };
      details.addEventListener("toggle", opened, { once: true });
    },
    act(element, action) {
      if (!action || !clickable) return;
      element.classList.add("uq-action");
      element.tabIndex = 0;
      element.onclick = () => root.report("clicked", action);
      if (element.tagName === "BUTTON") return;
      element.addEventListener("keydown", ({ key }) => key === "Enter" && element.click());
    },
  };
  for (const block of blocks) drawBlock(root, block, panel);
  followers.start();
  [...root.querySelectorAll("button")].find((each) => each.textContent === pressed)?.focus({ preventScroll: true });
  if (subject && subject !== root.subject && matchMedia(PHONE).matches) root.scrollIntoView();
  root.subject = subject;
  root.dispose = () => {
    followers.stop();
    painter.stop();
    root.drawn = root.dispose = undefined;
  };
}
