"use strict";
// Set before the list is parsed, so that only one page of it is ever laid out.
document.documentElement.classList.add("js");

const PAGE = 100;
const byId = (id) => document.getElementById(id);

function addCopyButtons(root) {
  for (const block of root.querySelectorAll(".code:not(:has(button))")) {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Copy" });
    button.addEventListener("click", async () => {
      try {
        await navigator.clipboard.writeText(block.firstChild.textContent);
        button.textContent = "Copied";
      } catch {
        getSelection().selectAllChildren(block.firstChild);
        button.textContent = "Selected";
      }
    });
    button.addEventListener("blur", () => (button.textContent = "Copy"));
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

function setUpList() {
  const [words, which, more] = ["words", "which", "more"].map(byId);
  const boxes = [...byId("verdicts").querySelectorAll("input")];
  const rows = [...byId("list").children].map((element) => ({ element, text: searchable(element) }));
  const chosen = (element) => which.selectedIndex === 0 || element.dataset.of === which.value;
  let matches = [];
  let shown = [];

  function show(elements) {
    for (const element of shown) element.classList.remove("shown");
    for (const element of (shown = elements)) element.classList.add("shown");
    const left = matches.length - shown.length;
    more.hidden = left <= 0;
    more.textContent = `Show ${Math.min(left, PAGE)} more`;
    byId("shown").textContent = `${matches.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} match`;
  }

  function filter() {
    const terms = words.value.toLowerCase().split(/\s+/);
    const verdicts = new Set(boxes.filter((box) => box.checked).map((box) => box.value));
    matches = rows
      .filter(({ element }) => verdicts.has(element.dataset.verdict) && chosen(element))
      .filter(({ text }) => terms.every((term) => text.includes(term)))
      .map(({ element }) => element);
    for (const article of document.querySelectorAll("article")) article.hidden = !chosen(article);
    show(matches.slice(0, PAGE));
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

  // A link from the map may lead to a result that is filtered out or on a later page.
  function reveal(hash) {
    const element = byId(hash.slice(1));
    if (element?.parentElement !== byId("list")) return;
    if (!matches.includes(element)) {
      words.value = "";
      which.selectedIndex = 0;
      for (const box of boxes) box.checked = true;
      filter();
    }
    const all = new Set([...shown, element]);
    show(matches.filter((each) => all.has(each)));
    element.open = true;
    element.scrollIntoView();
    requestAnimationFrame(() => element.firstChild.focus());
  }

  byId("filter").addEventListener("input", filter);
  byId("list").addEventListener("toggle", (event) => unpack(event.target), true);
  more.addEventListener("click", () => extend().firstChild.focus());
  addEventListener("hashchange", () => reveal(location.hash));
  document.addEventListener("click", (event) => reveal(event.target.closest("a")?.hash ?? ""));
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.target === which) return;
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
  reveal(location.hash);
}

document.addEventListener("DOMContentLoaded", () => {
  if (byId("list")) setUpList();
  if (byId("changes")) addCopyButtons(byId("changes"));
});
