// Keeps the page live, follows a log, and sends the forms of actions.

const main = document.querySelector("main");
const connection = document.getElementById("connection");
const notice = document.getElementById("notice");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const gone = "tkn weft ui does not answer. If it has ended, run it again and open the new link.";

// What the server last sent for each section, since the user's ticks and a log change the live ones.
const sent = new Map([...main.children].map((section) => [section.id, section.outerHTML]));

// replace keeps what the user has done in a section: focus, ticks, open graphs and scrolling.
function replace(old, fresh) {
  const key = (element) => element.id || element.getAttribute("href") || element.value || element.lastChild?.textContent;
  const twin = (element) => [...fresh.querySelectorAll(element.localName)].find((other) => key(other) === key(element));
  const focused = old.contains(document.activeElement) && twin(document.activeElement);
  for (const box of old.querySelectorAll("input:checked")) twin(box)?.setAttribute("checked", "");
  for (const summary of old.querySelectorAll("summary")) twin(summary)?.parentElement.toggleAttribute("open", summary.parentElement.open);
  const scrollers = (section) => [section, ...section.querySelectorAll(".graph, .wide")];
  const offsets = scrollers(old).map((element) => element.scrollLeft);
  old.replaceWith(fresh);
  scrollers(fresh).forEach((element, i) => (element.scrollLeft = offsets[i] ?? 0));
  if (focused) focused.focus({ preventScroll: true });
}

function isInUse(section) {
  const selection = getSelection();
  return section.querySelector("dialog[open]") || section.matches(":active") || (!selection.isCollapsed && selection.containsNode(section, true));
}

function update(page) {
  document.title = page.title;
  document.body.toggleAttribute("data-still", "still" in page.body.dataset);
  const sections = [...page.querySelector("main").children];
  const ids = (list) => [...list].map((section) => section.id).join();
  const samePage = ids(sections) === ids(main.children);
  if (!samePage && main.querySelector("dialog[open]")) return;
  if (!samePage) main.replaceChildren();
  for (const fresh of sections) {
    const old = document.getElementById(fresh.id);
    const html = fresh.outerHTML;
    if (samePage && (sent.get(fresh.id) === html || isInUse(old))) continue;
    sent.set(fresh.id, html);
    if (samePage) replace(old, fresh);
    else main.append(fresh);
    fresh.querySelectorAll("[data-follows]").forEach(follow);
  }
}

async function refresh() {
  try {
    const response = await fetch(location.href);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const keepsContent = response.status === 502 && !document.getElementById("failure");
    if (!page.querySelector("main")) connection.textContent = page.body.textContent;
    else if (keepsContent) connection.textContent = `${page.querySelector(".failure").textContent}\nThis is out of date, and comes back by itself.`;
    else {
      connection.textContent = "";
      update(page);
    }
  } catch {
    connection.textContent = gone;
  }
}

async function follow(log) {
  const mostCharacters = 1_000_000;
  const colours = /\x1b\[[0-9;]*m/g;
  while (log.isConnected) {
    // A browser opens only six connections to a host, so a tab that is hidden gives its own up.
    const reading = new AbortController();
    const watch = setInterval(() => (document.hidden || !log.isConnected) && reading.abort(), 500);
    try {
      if (document.hidden) continue;
      const response = await fetch(log.dataset.follows, { signal: reading.signal });
      const chunks = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let text = "";
      for (let chunk; !(chunk = await chunks.read()).done; await pause(100)) {
        const atEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 8;
        text = (text + chunk.value).slice(-mostCharacters);
        log.textContent = text.replace(colours, "");
        if (atEnd) log.scrollTop = log.scrollHeight;
      }
      if (!text) log.textContent = "It printed nothing.";
      if (!connection.textContent) return;
    } catch {
      // It is read again below. If the command has ended, refresh says so.
    } finally {
      clearInterval(watch);
      await pause(1000);
    }
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-opens]")) target.nextElementSibling.showModal();
  if (target.matches("[data-closes]")) target.closest("dialog").close();
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  const button = form.querySelector(".primary");
  button.disabled = true;
  const outcome = await fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) })
    .then((response) => response.json())
    .catch(() => ({ failed: true, text: gone }));
  button.disabled = false;
  form.querySelector(".failure").textContent = outcome.failed ? outcome.text : "";
  if (outcome.failed) return;
  form.closest("dialog").close();
  notice.textContent = outcome.text.trim();
  if (outcome.url) location.assign(new URL(outcome.url, document.baseURI));
});

document.querySelectorAll("[data-follows]").forEach(follow);
for (let took = 0; ; ) {
  // A slow cluster is asked less often.
  await pause(took < 1500 ? 500 : took);
  const began = performance.now();
  if (!document.hidden && !("still" in document.body.dataset)) await refresh();
  took = performance.now() - began;
}
