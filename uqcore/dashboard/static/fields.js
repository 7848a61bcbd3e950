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
    const beingEdited = control === document.activeElement && control.given === value;
    if (!beingEdited) control.value = control.given = value;
  });
}

function drawField(root, { name, label, options }) {
  const box = add(root, "div");
  const caption = add(box, "label", "", label);
  const control = add(box, options ? "select" : "input");
  caption.htmlFor = control.id = `uq-field-${name}`;
  control.autocomplete = "off";
  for (const [value, text] of options ?? []) control.add(new Option(text, value));
  // The time makes each change news, even one back to a value that the server has since cleared.
  control.onchange = () => root.report(name, { value: control.value, time: Date.now() });
  return control;
}
