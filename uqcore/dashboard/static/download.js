// Saves a file once, however often Streamlit calls this.
export default function ({ data: { name, text, id } }) {
  if (window.uqSaved === id) return;
  window.uqSaved = id;
  URL.revokeObjectURL(window.uqSavedUrl);
  window.uqSavedUrl = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href: window.uqSavedUrl, download: name }).click();
}
