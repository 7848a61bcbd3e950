// Users' text only ever goes in through textContent and attributes.

function add(parent, tag, className, text) {
  const element = parent.appendChild(document.createElement(tag));
  if (className) element.className = className;
  if (text) element.textContent = text;
  return element;
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// One value, or one for each step of α.
const at = (value, step) => (Array.isArray(value) ? value[step] : value);

const ALPHA_EVENT = "uq-alpha";
