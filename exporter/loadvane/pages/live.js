// Draws the page, fetches what it asks for again and again, and says when that has become stale.

const PATIENCE_SECONDS = 5; // a reply that takes longer marks the page as stale, but is still waited for
const GIVE_UP_SECONDS = 30;
const feeds = new Map(); // by URL
let drawPage = () => [];

// `draw` returns the whole page. It is called again for new data and for a new choice, and only what differs changes.
function page(draw) {
  drawPage = draw;
  redraw();
}

function redraw() {
  for (const feed of feeds.values()) feed.wanted = false;
  patch(document.querySelector("main"), drawPage());
  for (const [url, feed] of feeds) if (!feed.wanted) feeds.delete(url);
  drawStatus();
}

// For use within `draw`: the latest JSON from `url`, which is fetched every `seconds` for as long as `draw` asks for it.
// It is undefined before the first reply, and null if the server says that there is no such thing, or refuses.
// `expires(data)` is the Unix time after which the data is too old, although the server answers.
function live(url, seconds, expires = () => Infinity) {
  if (!feeds.has(url)) {
    feeds.set(url, { url, seconds, expires });
    refresh(feeds.get(url));
  }
  return Object.assign(feeds.get(url), { wanted: true }).data;
}

async function refresh(feed) {
  if (feeds.get(feed.url) !== feed) return;
  const fail = (cause) => {
    feed.problem = cause;
    drawStatus();
  };
  const slow = setTimeout(fail, PATIENCE_SECONDS * 1000, "The server does not answer.");
  const before = feed.body;
  try {
    // Resolved without the page's own address, which fetch refuses if it holds a user name.
    const reply = await fetch(new URL(feed.url, location.origin + location.pathname), { signal: AbortSignal.timeout(GIVE_UP_SECONDS * 1000) });
    const body = await reply.text(), refused = [400, 403, 404].includes(reply.status);
    if (reply.ok || (refused && !feed.data)) {
      Object.assign(feed, { data: reply.ok ? JSON.parse(body) : null, body, time: Date.now() / 1000 });
      const now = Date.parse(reply.headers.get("Date")) / 1000 || feed.time; // the reader's clock may be wrong
      fail(feed.data && feed.expires(feed.data) < now ? "The server answers, but its data has stopped changing." : null);
    } else fail(`The server answers with error ${reply.status}.`);
  } catch {
    fail("The server does not answer.");
  }
  clearTimeout(slow);
  setTimeout(refresh, (feed.body == null ? Math.min(feed.seconds, 2) : feed.seconds) * 1000, feed);
  if (feed.body !== before) redraw();
}

function drawStatus() {
  const stale = [...feeds.values()].find((feed) => feed.problem);
  const latest = Math.max(...[...feeds.values()].map((feed) => feed.time ?? 0));
  document.body.classList.toggle("stale", Boolean(stale));
  patch(document.getElementById("status"), !stale && latest > 0 && `Live, updated ${format.second(latest)}`);
  patch(document.getElementById("stale"), stale && [el("b", {}, "Out of date. "), stale.problem,
    stale.time && stale.problem.includes("not answer") && ` Its last answer came at ${format.second(stale.time)}.`]);
}

// A link leads to the top of what it shows. The way back leads to the view as it was left, with its filters and scroll.
const leftViews = new Map(); // by the # of their address
const leave = (anchor) => leftViews.set(location.hash, { nodes: [...document.querySelector("main").children], scrollY, anchor });
addEventListener("click", ({ target }) => {
  const anchor = target.closest("a[href^='#']");
  if (anchor && !anchor.closest(".back")) leave(anchor);
});
addEventListener("hashchange", () => {
  const left = leftViews.get(location.hash);
  leftViews.delete(location.hash);
  document.querySelector("main").replaceChildren(...(left?.nodes ?? []));
  redraw();
  scrollTo(0, left?.scrollY ?? 0);
  left?.anchor.focus({ preventScroll: true });
});
document.querySelector("footer").append(`Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}, your browser's time zone.`);
