// Adds the search. Without this script, all content is still visible and runs still expand.
"use strict";

const query = /** @type {HTMLInputElement} */ (document.getElementById("query"));
const outcome = /** @type {HTMLSelectElement} */ (document.getElementById("outcome"));
const matches = /** @type {HTMLElement} */ (document.getElementById("matches"));
const runs = Array.from(document.querySelectorAll("details"), (element) => ({
  element,
  text: (element.textContent ?? "").toLowerCase(),
}));

function search() {
  const keywords = query.value.toLowerCase().split(/\s+/);
  let visibleCount = 0;
  for (const { element, text } of runs) {
    const hasOutcome = outcome.value === "" || outcome.value === element.dataset.outcome;
    element.hidden = !(hasOutcome && keywords.every((word) => text.includes(word)));
    visibleCount += Number(!element.hidden);
  }
  // A printed page has no search box, so this line states the active filter.
  const terms = [query.value.trim(), outcome.value].filter(Boolean).map((term) => `“${term}”`);
  matches.textContent = terms.length ? `${visibleCount} of ${runs.length} listed runs match ${terms.join(" and ")}.` : "";
}

/** @param {string} hash */
function openRun(hash) {
  const run = document.getElementById(hash.slice(1));
  if (run instanceof HTMLDetailsElement) {
    query.value = outcome.value = "";
    search();
    run.open = true;
    run.scrollIntoView();
  }
}

document.querySelector("search")?.removeAttribute("hidden");
query.addEventListener("input", search);
outcome.addEventListener("input", search);
for (const link of document.querySelectorAll("a")) {
  link.addEventListener("click", () => openRun(link.hash));
}
openRun(location.hash);
