// Cards compare p-values with α. That is all the statistics there is in the browser.

const MOST_CHIPS = { small: 3, medium: 4, large: Infinity };

function drawGallery(parent, block, panel) {
  const gallery = add(parent, "div", `uq-gallery uq-${block.size}`);
  for (const card of block.cards) drawCard(gallery, card, block, panel);
  return gallery;
}

function drawCard(gallery, card, block, panel) {
  const element = add(gallery, "div", "uq-card");
  element.dataset.image = card.title;
  panel.act(element, card.action);
  if (card.picture) Object.assign(add(element, "img"), { src: card.picture, alt: card.title });
  if (card.title) fitName(add(element, "div", "uq-file"), card.title.split("/").pop()).title = card.title;
  if (card.truth) {
    const truth = card.truth.map((label) => block.classes[label]).join(", ") || "no finding";
    const line = Object.assign(add(element, "div", "uq-truth"), { title: truth });
    if (card.answers.length) fitName(line, `True: ${truth}`);
    else line.append(truth);
  }
  for (const answer of card.answers) drawAnswer(element, answer, card.truth, block, panel);
}

function drawAnswer(card, answer, truth, block, panel) {
  const element = add(card, "div", "uq-answer");
  if (answer.model) swatch(add(element, "div", "uq-model"), answer.colour).append(answer.model);
  const verdict = add(element, "div", "uq-verdict");
  const chips = add(element, "div", "uq-chips");
  let drawn;
  panel.follow((step, alpha) => {
    const labels = answer.order.filter((label) => answer.p[label] > alpha);
    const unearned = labels.filter((k) => answer.floor?.[k] > alpha && answer.plain_p[k] <= alpha);
    const state = `${labels} ${unearned}`;
    if (state === drawn) return;
    drawn = state;
    const names = labels.map((label) => block.classes[label]);
    const missed = truth?.some((label) => !labels.includes(label)) ?? false;
    element.dataset.set = JSON.stringify(names);
    element.classList.toggle("uq-missed", missed);
    setText(verdict, !truth?.length ? "" : missed ? "✕ Missed" : "✓ In the set");
    chips.title = names.join(", ");
    chips.replaceChildren();
    if (!labels.length) add(chips, "em", "", block.empty_set);
    else if (answer.is_range && labels.length > 1) {
      const ends = [Math.min(...labels), Math.max(...labels)].map((label) => block.classes[label]);
      add(chips, "span", "uq-range", ends.join(" to "));
      for (const label of unearned) add(chips, "em", "", `* ${block.classes[label]}`);
    } else drawChips(chips, labels, unearned, truth, block);
  });
}

function drawChips(chips, labels, unearned, truth, block) {
  const most = MOST_CHIPS[block.size];
  const shown = labels.length > most ? labels.slice(0, most - 1) : labels;
  for (const label of shown) {
    const chip = add(chips, "span", truth?.includes(label) ? "uq-right" : "");
    fitName(chip, (unearned.includes(label) ? "* " : "") + block.classes[label]);
    if (!unearned.includes(label)) continue;
    chip.classList.add("uq-unearned");
    chip.title = "In the set only because too few calibration cases have this label";
  }
  if (shown.length < labels.length) add(chips, "em", "", `+${labels.length - shown.length} more`);
}
