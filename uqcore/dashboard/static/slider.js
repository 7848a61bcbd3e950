// Streamlit calls this on every rerun: build once, and keep the state on the element.
export default function ({ parentElement, data, setStateValue }) {
  const root = parentElement.querySelector(".uq-slider") ?? build(parentElement, data);
  root.report = setStateValue;
  root.unit = data.unit;
  if (root.moves !== data.moves) root.input.value = data.step;
  root.moves = data.moves;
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
  let timer, byKey;
  input.addEventListener("keydown", () => (byKey = true));
  input.addEventListener("pointerdown", () => (byKey = false));
  input.oninput = root.announce;
  input.onchange = () => {
    // Every arrow key is a change, so wait for a pause. The time makes each release news.
    clearTimeout(timer);
    const report = () => root.report("released", { step: +input.value, time: Date.now() });
    timer = setTimeout(report, byKey ? KEY_PAUSE_MS : 0);
  };
  return root;
}
