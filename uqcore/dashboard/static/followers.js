// What changes with α. A drag moves only what is on screen, and the rest follows when it pauses.

const DRAG_PAUSE_MS = 100;

function createFollowers(root, alphas) {
  const followers = [];
  const hidden = new Set();
  let pause;

  function move(which) {
    const step = window.uqStep;
    if (step === undefined) return;
    for (const follower of which) {
      if (follower.step !== step) follower.show((follower.step = step), alphas[step]);
    }
    if (which === followers) root.dataset.alpha = alphas[step];
  }

  const moveSeen = () => move(followers.filter(({ element }) => !hidden.has(element)));

  function dragged() {
    moveSeen();
    clearTimeout(pause);
    pause = setTimeout(() => move(followers), DRAG_PAUSE_MS);
  }

  const sight = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) hidden[isIntersecting ? "delete" : "add"](target);
    moveSeen();
  });

  return {
    add: (show) => followers.push({ show }),
    // Ties the followers that `draw` adds to the element that it returns.
    whenSeen(draw) {
      const before = followers.length;
      const element = draw();
      const own = followers.slice(before).filter((follower) => !follower.element);
      for (const follower of own) follower.element = element;
      if (own.length) sight.observe(element);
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
      sight.disconnect();
    },
  };
}
