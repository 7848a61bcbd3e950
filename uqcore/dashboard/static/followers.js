// What changes with α. A drag moves only what is on screen, and the rest follows when it pauses.

import { ALPHA_EVENT } from "./dom.js";

const DRAG_PAUSE_MS = 100;

export function createFollowers(root, alphas) {
  const followers = [];
  const hidden = new Set();
  let pause;

  function move(group) {
    const step = window.uqStep;
    if (step === undefined) return;
    for (const follower of group) {
      if (follower.step !== step) follower.show(follower.step = step, alphas[step]);
    }
    if (group === followers) root.dataset.alpha = alphas[step];
  }

  const moveVisible = () => move(followers.filter(({ element }) => !hidden.has(element)));

  function dragged() {
    moveVisible();
    clearTimeout(pause);
    pause = setTimeout(() => move(followers), DRAG_PAUSE_MS);
  }

  const visibility = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) {
      hidden[isIntersecting ? "delete" : "add"](target);
    }
    moveVisible();
  });

  return {
    add: (show) => followers.push({ show }),
    // Ties the followers that `draw` adds to the element that it returns.
    whileVisible(draw) {
      const before = followers.length;
      const element = draw();
      const added = followers.slice(before).filter((follower) => !follower.element);
      for (const follower of added) follower.element = element;
      if (added.length) visibility.observe(element);
      return element;
    },
    catchUp: () => move(followers),
    start() {
      window.addEventListener(ALPHA_EVENT, dragged);
      move(followers);
    },
    stop() {
      window.removeEventListener(ALPHA_EVENT, dragged);
      clearTimeout(pause);
      visibility.disconnect();
    },
  };
}
