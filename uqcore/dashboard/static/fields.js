import { add, emptied, queryValue } from "./dom.js";

// Streamlit calls this on every rerun. The row is rebuilt only when what it offers changes.
export default function ({ parentElement, data }) {
  const root = parentElement.querySelector(".uq-fields") ?? add(parentElement, "div", "uq-fields");
  const offered = JSON.stringify(data.fields);
  if (root.offered !== offered) {
    root.offered = offered;
    root.replaceChildren();
    root.controls = data.fields.map((field) => drawField(root, field));
  }
  // The address may be ahead of the server's answer, so the controls follow the address.
  data.fields.forEach(({ name, options }, place) => {
    const control = root.controls[place];
    const isOffered = !options || options.some(([value]) => value === queryValue(name));
    const value = isOffered ? queryValue(name) : data.values[place];
    const beingEdited = control === document.activeElement && control.shown === value;
    if (!beingEdited) control.value = control.shown = value;
  });
}

function drawField(root, { name, label, options, resets }) {
  const box = add(root, "div");
  const caption = add(box, "label", "", label);
  const control = add(box, options ? "select" : "input");
  caption.htmlFor = control.id = `uq-field-${name}`;
  if (!options) Object.assign(control, { autocomplete: "off", placeholder: "Type, then Enter" });
  for (const [value, text] of options ?? []) control.add(new Option(text, value));
  control.onchange = () => {
    control.shown = options ? control.value : control.value.trim();
    window.uqAddress.change({ ...emptied(resets), [name]: control.shown });
  };
  return control;
}
