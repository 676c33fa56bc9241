"use strict";
// Set before the list is parsed, so that only one page of it is ever laid out.
document.documentElement.classList.add("js");

const PAGE = 100;
const byId = (id) => document.getElementById(id);
const gone = (id) => `This report has no finding ${id}. It may have been mended, or belong to another run.`;

function addCopyButtons(root) {
  for (const block of root.querySelectorAll(".code:not(:has(button))")) {
    const button = Object.assign(document.createElement("button"), { type: "button" });
    const setLabel = (word) => {
      button.textContent = word;
      button.ariaLabel = `${word} ${block.dataset.what}`;
    };
    button.addEventListener("click", async () => {
      try {
        const { exact } = block.dataset;
        await navigator.clipboard.writeText(exact ? JSON.parse(exact) : block.firstChild.textContent);
        setLabel("Copied");
      } catch {
        getSelection().selectAllChildren(block.firstChild);
        setLabel("Selected");
      }
    });
    button.addEventListener("blur", () => setLabel("Copy"));
    setLabel("Copy");
    block.append(button);
  }
}

// The body of a late finding is still markup, which the report escaped like all the rest.
function unpack(finding) {
  const packed = finding.querySelector("noscript");
  if (packed) packed.outerHTML = packed.textContent;
  addCopyButtons(finding);
}

function searchable(finding) {
  const body = finding.lastChild;
  const markup = body.matches("noscript") ? body.textContent : body.innerHTML;
  const signs = { lt: "<", gt: ">", amp: "&", nbsp: " " };
  const text = markup.replace(/<[^>]*>/g, " ").replace(/&(lt|gt|amp|nbsp);/g, (_, name) => signs[name]);
  return `${finding.firstChild.textContent} ${text}`.toLowerCase();
}

// The address holds the open finding or the section, and the filter: #determiner/finding?q=…&of=…&table=…&cell=…&hide=…
function setUpList() {
  const [words, which, table, cell, more] = ["words", "which", "table", "cell", "more"].map(byId);
  const boxes = [...byId("verdicts").querySelectorAll("input")];
  const rows = [...byId("list").children].map((element) => ({ element, text: searchable(element) }));
  const picked = (select) => (select.selectedIndex > 0 ? select.value : "");
  const chosen = (element) => !picked(which) || element.dataset.of === which.value;
  let matches = [];
  let shown = [];
  let current = "";
  let isTyping = false;

  function show(elements) {
    for (const element of shown) element.classList.remove("shown");
    for (const element of (shown = elements)) element.classList.add("shown");
    const left = matches.length - shown.length;
    const [some, all] = [matches.length, rows.length].map((number) => number.toLocaleString("en"));
    more.hidden = left <= 0;
    more.textContent = `Show ${Math.min(left, PAGE)} more`;
    byId("shown").textContent = `${some} of ${all} match${left > 0 ? `, ${shown.length} shown` : ""}`;
  }

  function filter() {
    const terms = words.value.toLowerCase().split(/\s+/);
    const found = rows
      .filter(({ element }) => chosen(element) && (!picked(table) || element.dataset.table === table.value))
      .filter(({ element }) => !cell.value || JSON.parse(element.dataset.cells).includes(cell.value))
      .filter(({ text }) => terms.every((term) => text.includes(term)))
      .map(({ element }) => element);
    for (const box of boxes) {
      const count = found.filter((element) => element.dataset.verdict === box.value).length;
      box.parentElement.lastChild.textContent = count.toLocaleString("en");
    }
    const verdicts = new Set(boxes.filter((box) => box.checked).map((box) => box.value));
    matches = found.filter((element) => verdicts.has(element.dataset.verdict));
    cell.hidden = !cell.value;
    cell.textContent = `Only the ${cell.value} \u00d7`;
    for (const article of document.querySelectorAll("article")) article.hidden = !chosen(article);
    show(matches.slice(0, PAGE));
  }

  function remember(how, place = current) {
    const hide = boxes.filter((box) => !box.checked).map((box) => box.value);
    const filters = { q: words.value, of: picked(which), table: picked(table), cell: cell.value, hide: hide.join() };
    const query = String(new URLSearchParams(Object.entries(filters).filter(([, value]) => value)));
    const hash = `#${place}${query && "?"}${query}`;
    if (hash !== (location.hash || "#")) history[how](null, "", hash);
  }

  function recall() {
    const [id, query] = location.hash.slice(1).split(/\?(.*)/);
    const place = byId(id);
    const element = place?.parentElement === byId("list") ? place : null;
    isTyping = false;
    byId("gone").hidden = !id || Boolean(place);
    byId("gone").textContent = gone(id);
    const filters = new URLSearchParams(query);
    words.value = filters.get("q") ?? "";
    cell.value = filters.get("cell") ?? "";
    for (const [select, name] of [[which, "of"], [table, "table"]]) {
      select.value = filters.get(name) ?? "";
      select.selectedIndex = Math.max(select.selectedIndex, 0);
    }
    for (const box of boxes) box.checked = !filters.get("hide")?.split(",").includes(box.value);
    if (current && current !== id) byId(current).open = false;
    current = element ? id : "";
    filter();
    if (element) reveal(element);
    else if (place) place.scrollIntoView();
    else if (id) byId("gone").scrollIntoView();
    else if (query) byId("filter").scrollIntoView();
  }

  function showAll() {
    show(matches);
    for (const element of shown) unpack(element);
  }

  function extend() {
    const seen = new Set(shown);
    const next = matches.filter((element) => !seen.has(element)).slice(0, PAGE);
    const all = new Set([...shown, ...next]);
    show(matches.filter((element) => all.has(element)));
    return next[0];
  }

  function move(step) {
    const at = shown.indexOf(document.activeElement.closest("#list > details"));
    const next = at < 0 ? shown[0] : (shown[at + step] ?? (step > 0 ? extend() : null));
    next?.firstChild.focus();
  }

  // It may be on a later page.
  function reveal(element) {
    const all = new Set([...shown, element]);
    show(matches.filter((each) => all.has(each)));
    element.open = true;
    element.scrollIntoView();
    requestAnimationFrame(() => element.firstChild.focus());
  }

  function changed(how) {
    filter();
    if (!matches.includes(byId(current))) current = "";
    remember(how);
  }

  // A word is one step of the history, however many keys it takes.
  byId("filter").addEventListener("input", ({ target }) => {
    changed(target === words && isTyping ? "replaceState" : "pushState");
    isTyping = target === words;
  });
  words.addEventListener("blur", () => (isTyping = false));
  // A link to a section keeps the filter in the address, so that Back and a reload show what was on the screen.
  document.querySelector("nav").addEventListener("click", (event) => {
    const section = byId(event.target.hash?.slice(1));
    if (!section) return;
    event.preventDefault();
    event.stopPropagation();
    remember("pushState", section.id);
    section.scrollIntoView();
  });
  cell.addEventListener("click", () => {
    cell.value = "";
    changed("pushState");
  });
  byId("list").addEventListener("toggle", (event) => unpack(event.target), true);
  byId("list").addEventListener("click", (event) => {
    const finding = event.target.closest("#list > details > summary")?.parentElement;
    if (!finding) return;
    current = finding.open ? "" : finding.id;
    remember(finding.open ? "replaceState" : "pushState");
  });
  more.addEventListener("click", () => extend().firstChild.focus());
  addEventListener("hashchange", recall);
  addEventListener("beforeprint", showAll);
  document.addEventListener("click", (event) => event.target.closest("a")?.hash === location.hash && recall());
  document.addEventListener("keydown", (event) => {
    // The browser's own search sees only what is laid out.
    if ((event.ctrlKey || event.metaKey) && event.key === "f") showAll();
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.target.matches("select")) return;
    const keys =
      event.target === words
        ? { Enter: () => move(1), ArrowDown: () => move(1) }
        : { "/": () => words.focus(), j: () => move(1), k: () => move(-1) };
    if (!Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key]();
  });
  filter();
  byId("list").classList.add("paged");
  for (const element of shown) if (element.open) addCopyButtons(element);
  recall();
}

// Paper cannot be clicked, so everything is unfolded for it.
function unfoldForPrint() {
  const folded = [...document.querySelectorAll("details:not([open])")];
  for (const element of folded) element.open = true;
  addEventListener("afterprint", () => folded.forEach((element) => (element.open = false)), { once: true });
}

// Without any finding there is no list, and a link to one must still get an answer.
function explainEmptyList() {
  const [id] = location.hash.slice(1).split("?");
  if (!id || byId(id)) return;
  const notice = Object.assign(document.createElement("p"), { id: "gone", role: "alert", textContent: gone(id) });
  document.querySelector("main").prepend(notice);
}

document.addEventListener("DOMContentLoaded", () => {
  if (byId("list")) setUpList();
  else explainEmptyList();
  addEventListener("beforeprint", unfoldForPrint);
  for (const section of ["untried", "changes", "probes"].map(byId)) if (section) addCopyButtons(section);
});
