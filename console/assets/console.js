// Every page works without this. It puts times into the reader's zone, and keeps the page up to date.

const POLL_MILLISECONDS = 700;
// Lengths of time grow though nothing changes.
const LONGEST_WITHOUT_REFRESH = 30_000;
const MAX_ANNOUNCED = 3;

const main = document.querySelector("main");
const signOuts = new BroadcastChannel("sign-out");
const foldsChosen = new Set();
let hasUnsavedInput = false;
let showsExactTimes = false;

function localiseTimes(root) {
  const thisYear = new Date().getFullYear();
  const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short" };
  const recent = new Intl.DateTimeFormat(undefined, { weekday: "short", day: "numeric", month: "short", ...clock });
  const old = new Intl.DateTimeFormat(undefined, { year: "numeric", day: "numeric", month: "short", ...clock });
  const full = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" });
  for (const element of root.querySelectorAll("time")) {
    const time = new Date(element.dateTime);
    // Reports and edits are printed and filed, so they always have the year.
    const format = time.getFullYear() === thisYear && !element.closest(".report, #log") ? recent : old;
    if (!element.matches(".age") || showsExactTimes) element.textContent = format.format(time);
    element.title = full.format(time);
  }
}

function localiseFields(root) {
  for (const input of root.querySelectorAll("input[data-utc]")) {
    const time = new Date(`${input.defaultValue}Z`);
    input.defaultValue = new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  }
}

// A URL holds only the filters that are set, and means the same time to whoever it is sent to.
function tidyQuery({ target: form, formData }) {
  if (form.method !== "get") return;
  for (const [name, value] of [...formData]) {
    if (value === "") formData.delete(name);
    else if (form.elements[name].type === "datetime-local") formData.set(name, `${new Date(value).toISOString().slice(0, 16)}Z`);
  }
}

// Makes `old` like `fresh` and keeps the nodes that they share, so that focus, selection and scrolling stay.
function morph(old, fresh) {
  if (old.isEqualNode(fresh) || old.nodeName === "FORM") return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  // A fold stays as the reader left it.
  if (old.nodeName === "DETAILS" && foldsChosen.has(old.id)) fresh.toggleAttribute("open", old.open);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !wanted.has(child.id)) child.remove();
  const byId = new Map([...old.children].map((child) => [child.id, child]));
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const match = child.id ? byId.get(child.id) : next?.id ? null : next;
    if (match?.nodeName !== child.nodeName) {
      old.insertBefore(child, next);
      continue;
    }
    if (match === next) next = next.nextSibling;
    else old.insertBefore(match, next);
    morph(match, child);
  }
  while (next) {
    const unwanted = next;
    next = next.nextSibling;
    unwanted.remove();
  }
}

// Notes where the rows in view are. The function that it gives scrolls so that most of them are there again.
function holdView() {
  const inView = (selector) =>
    [...main.querySelectorAll(selector)]
      .map((element) => ({ element, box: element.getBoundingClientRect() }))
      .filter(({ box }) => box.bottom > 0 && box.top < innerHeight);
  const rows = inView("tbody tr[id]");
  const anchors = scrollY === 0 ? [] : rows.length > 2 ? rows : inView("tbody tr[id], li[id], .card[id]");
  return () => {
    const kept = anchors.filter(({ element }) => element.isConnected);
    const shifts = kept.map(({ element, box }) => element.getBoundingClientRect().top - box.top).sort((a, b) => a - b);
    scrollBy(0, shifts[shifts.length >> 1] ?? 0);
  };
}

// Notes what has the focus. The function that it gives puts the focus back there, or else on the nearest row.
function holdFocus() {
  const focused = document.activeElement;
  const row = focused.closest("tr, li");
  const neighbours = [row?.nextElementSibling, row?.previousElementSibling].map((other) => other?.querySelector("a"));
  return () => {
    if (focused === document.activeElement) return;
    [focused, ...neighbours, main].find((element) => element?.isConnected).focus({ preventScroll: true });
  };
}

// Has a screen reader say the sentences that are new on the page.
function announce(fresh) {
  const words = (element) => element.textContent.trim().replace(/\s+/g, " ");
  // A change is news once. The fleet's summary is news whenever it differs.
  const key = (element) => (element.dataset.news === "fleet" ? words(element) : element.dataset.news);
  const known = new Set([...main.querySelectorAll("[data-news]")].map(key));
  const news = [...fresh.querySelectorAll("[data-news]")].filter((element) => !known.has(key(element))).map(words);
  const more = news.length > MAX_ANNOUNCED ? ["And there is more"] : [];
  if (news.length > 0) document.querySelector("#news").textContent = [...news.slice(0, MAX_ANNOUNCED), ...more].join(". ");
}

function showTrouble(id) {
  for (const notice of document.querySelectorAll(".connection .notice")) notice.hidden = notice.id !== id;
}

// Takes everything off the page at once, since the next page may be slow to come.
function leaveFor(url) {
  document.body.replaceChildren();
  document.title = "arpscope";
  location.replace(url);
}

// The console decides what comes next: the page again, the provider, or the sign-in. Only unsaved typing is worth staying for.
function onRefused() {
  if (hasUnsavedInput) showTrouble("signed-out");
  else leaveFor(location.pathname + location.search);
}

async function refresh() {
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(20_000) });
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const fresh = page.querySelector("main[data-revision]");
  if (!fresh) throw new Error("the answer is not a page of the console");
  localiseTimes(fresh);
  localiseFields(fresh);
  announce(fresh);
  const restorers = [holdFocus(), holdView()];
  morph(main, fresh);
  for (const restore of restorers) restore();
  document.title = page.title;
}

async function follow() {
  let refreshedAt = Date.now();
  while (main.isConnected) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    if (document.hidden) continue;
    try {
      const answer = await fetch(main.dataset.revisionUrl, { signal: AbortSignal.timeout(10_000) });
      if (!answer.ok) {
        if ([401, 403].includes(answer.status)) onRefused();
        else showTrouble(answer.status === 429 ? "busy" : "unreachable");
        continue;
      }
      if ((await answer.text()) !== main.dataset.revision || Date.now() - refreshedAt > LONGEST_WITHOUT_REFRESH) {
        await refresh();
        refreshedAt = Date.now();
      }
      showTrouble(null);
    } catch {
      showTrouble("unreachable");
    }
  }
}

localiseTimes(document);
localiseFields(document);
document.querySelector("#zone").textContent = Intl.DateTimeFormat().resolvedOptions().timeZone.replaceAll("_", " ");
document.addEventListener("formdata", tidyQuery);
document.addEventListener("submit", () => document.body.classList.add("loading"));
main.addEventListener("input", ({ target }) => (hasUnsavedInput ||= target.form?.method === "post"));
document.querySelector("form.account")?.addEventListener("submit", () => signOuts.postMessage(null));
signOuts.addEventListener("message", () => leaveFor("/sign-in"));
window.addEventListener("pageshow", ({ persisted }) => {
  document.body.classList.remove("loading");
  // Back brings a page as it was left, with filters in its boxes that its rows never had.
  if (persisted) for (const form of document.forms) if (form.method === "get") form.reset();
});
main.addEventListener("click", ({ target }) => foldsChosen.add(target.closest("summary")?.parentElement.id));
// A phone has no pointer to rest on an age, so a tap shows the exact times.
main.addEventListener("click", ({ target }) => {
  if (!target.matches("time.age")) return;
  showsExactTimes = true;
  localiseTimes(main);
});
document.addEventListener("keydown", (event) => {
  const search = document.querySelector("#search");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});
if (main.dataset.revisionUrl) follow();

document.addEventListener("click", ({ target }) => {
  if (target.id !== "tick-all") return;
  const boxes = [...document.querySelectorAll(".tick.newcomer")];
  const areAllTicked = boxes.every((box) => box.checked);
  for (const box of boxes) box.checked = !areAllTicked;
});
