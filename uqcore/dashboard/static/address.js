// The address holds the selection. This changes it, keeps it in the links between pages, and tidies it.
// Streamlit takes a popstate event for Back or Forward, and runs the page that the address names.

export default function ({ data }) {
  window.uqAddress ??= createAddress(data);
  if (data.shown) window.uqAddress.drawn(data);
}

// These describe one page's own content, and are left behind with it.
const OF_ONE_PAGE = ["case", "differ"];

function createAddress({ base, pages }) {
  const paths = pages.map((page) => base + page);
  const announce = () => window.dispatchEvent(new PopStateEvent("popstate"));
  let lastRun, lastDrawn, askedAgainFor;

  function changed(changes, path = location.pathname) {
    const query = new URLSearchParams(location.search);
    for (const [name, value] of Object.entries(changes)) value ? query.set(name, value) : query.delete(name);
    return `${path}?${query}`.replace(/\?$/, "");
  }

  function visit(address) {
    if (address === changed({})) return;
    history.pushState({}, "", address);
    refreshLinks();
    announce();
  }

  function holds(parameters) {
    const current = [...new URLSearchParams(location.search).keys()].filter((name) => !name.startsWith("embed"));
    return [...current, ...Object.keys(parameters)].every((name) => addressed(name) === (parameters[name] ?? ""));
  }

  function drawn({ reported, read, shown, page, run }) {
    if (run === lastRun) return;
    lastRun = run;
    const samePage = location.pathname === base + page || !paths.includes(location.pathname);
    if (samePage && [reported, read, shown].some(holds)) {
      history.replaceState({}, "", changed({ ...emptied([...Object.keys(reported), ...Object.keys(read)]), ...shown }));
      lastDrawn = location.href;
      refreshLinks();
    } else if (askedAgainFor !== location.href) {
      askedAgainFor = location.href; // A change in the browser crossed one from the server.
      announce();
    }
  }

  const isPageLink = (link) => link?.origin === location.origin && paths.includes(link.pathname);
  const linkTo = (link) => changed(emptied(OF_ONE_PAGE), link.pathname);

  function refreshLinks() {
    for (const link of document.links) if (isPageLink(link)) link.href = linkTo(link);
  }

  // Streamlit's own handler would drop the query.
  function followLink(event) {
    const link = event.target.closest?.("a");
    if (!isPageLink(link)) return;
    if (event.type !== "click") return refreshLinks(); // A menu's links are made when it opens.
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    visit(linkTo(link));
    link.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
    link.closest("[data-testid=stSidebar]")?.querySelector("[data-testid=stSidebarCollapseButton] button")?.click();
  }
  for (const type of ["click", "pointerover", "focusin"]) window.addEventListener(type, followLink, true);

  // Streamlit drops what it is told while the connection is down.
  const app = document.querySelector("[data-test-connection-state]");
  new MutationObserver(() => {
    if (app.dataset.testConnectionState === "CONNECTED" && location.href !== lastDrawn) announce();
  }).observe(app, { attributeFilter: ["data-test-connection-state"] });

  shareTheme(paths);
  refreshLinks();
  return {
    drawn,
    change: (changes) => visit(changed(changes)),
    follow(link) {
      const [page, query] = link.split("?");
      visit(changed(Object.fromEntries(new URLSearchParams(query)), base + page));
    },
  };
}

// Streamlit keeps the chosen theme under the path at which the tab was loaded. Give it to every page.
function shareTheme(paths) {
  const keyOf = (path) => `stActiveTheme-${path}-v2`;
  const key = keyOf(new URL(performance.getEntriesByType("navigation")[0].name).pathname);
  let theme;
  const share = () => {
    const chosen = localStorage.getItem(key);
    if (chosen && chosen !== theme) for (const path of paths) localStorage.setItem(keyOf(path), chosen);
    theme = chosen;
  };
  for (const type of ["click", "keyup"]) window.addEventListener(type, () => setTimeout(share), true);
  share();
}
