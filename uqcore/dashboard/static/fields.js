// Streamlit calls this on every rerun. The row is rebuilt only when what it offers changes.
export default function ({ parentElement, data, setStateValue }) {
  const root = parentElement.querySelector(".uq-fields") ?? add(parentElement, "div", "uq-fields");
  root.report = setStateValue;
  const offered = JSON.stringify(data.fields);
  if (root.offered !== offered) {
    root.offered = offered;
    root.replaceChildren();
    root.controls = data.fields.map((field) => drawField(root, field));
  }
  root.controls.forEach((control, place) => {
    const value = data.values[place];
    if (control.changed > data.handled[place]) return; // This answers an earlier change.
    const beingEdited = control === document.activeElement && control.given === value;
    if (!beingEdited) control.value = control.given = value;
  });
}

function drawField(root, { name, label, options }) {
  const box = add(root, "div");
  const caption = add(box, "label", "", label);
  const control = add(box, options ? "select" : "input");
  caption.htmlFor = control.id = `uq-field-${name}`;
  if (!options) Object.assign(control, { autocomplete: "off", placeholder: "Type, then Enter" });
  for (const [value, text] of options ?? []) control.add(new Option(text, value));
  // The time makes each change news, even one back to a value that the server has since cleared.
  control.onchange = () => {
    Object.assign(control, { given: options ? control.value : control.value.trim(), changed: Date.now() });
    root.report(name, { value: control.value, time: control.changed });
  };
  return control;
}
