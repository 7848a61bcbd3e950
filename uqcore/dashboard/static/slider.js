import { add, ALPHA_EVENT, queryValue, setText } from "./dom.js";

// Streamlit calls this on every rerun: build once, and keep the state on the element.
export default function ({ parentElement, data }) {
  const root = parentElement.querySelector(".uq-slider") ?? build(parentElement, data);
  root.unit = data.unit;
  // The address may be ahead of the server's answer, and the hand ahead of both.
  const step = data.alphas.indexOf(+queryValue("alpha"));
  if (!root.moving) root.input.value = step < 0 ? data.step : step;
  root.announce();
}

const KEY_PAUSE_MS = 150;
const hundredths = (share) => +(100 * share).toFixed(1);

function build(parent, { alphas }) {
  const root = add(parent, "div", "uq-slider");
  const label = add(root, "label");
  const reading = add(label, "strong");
  const meaning = add(label, "span");
  const track = add(root, "div", "uq-track");
  add(track, "small", "", "Safer");
  const input = (root.input = add(track, "input"));
  add(track, "small", "", "Fewer labels");
  Object.assign(input, { type: "range", min: 0, max: alphas.length - 1, step: 1, id: "uq-alpha" });
  label.htmlFor = input.id;
  label.title = "α is the miscoverage level of conformal prediction.";
  input.setAttribute("aria-label", "Misses allowed (α)");

  root.announce = () => {
    const alpha = alphas[input.value];
    setText(reading, `α = ${alpha}`);
    setText(meaning, `Allow a miss for ${hundredths(alpha)} of 100 ${root.unit}s`);
    input.setAttribute("aria-valuetext", `${reading.textContent}. ${meaning.textContent}`);
    window.uqStep = +input.value;
    window.dispatchEvent(new Event(ALPHA_EVENT));
  };
  let timer, byKey, touchedAt, scrolling;
  input.addEventListener("keydown", () => ([byKey, scrolling] = [true, false]));
  input.addEventListener(
    "pointerdown",
    () => ([byKey, scrolling, touchedAt] = [false, false, input.value]),
  );
  input.addEventListener("pointerup", () => (root.moving = false));
  // A touch moves the thumb at once. The browser cancels the pointer if it turns out to be a scroll.
  input.addEventListener("pointercancel", () => {
    scrolling = true;
    input.oninput();
  });
  input.oninput = () => {
    if (scrolling) input.value = touchedAt;
    root.moving = !scrolling;
    root.announce();
  };
  const release = () => {
    root.moving = false;
    window.uqAddress.change({ alpha: `${alphas[input.value]}` });
  };
  input.onchange = () => {
    clearTimeout(timer);
    if (byKey) timer = setTimeout(release, KEY_PAUSE_MS); // Every arrow key is a change.
    else release();
  };
  input.onblur = () => root.moving && release();
  return root;
}
