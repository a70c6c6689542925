// @ts-check
// Hides the rows that do not fit the filter. A row's data-names holds its devices, unfolded.
const words = /** @type {HTMLInputElement} */ (document.getElementById("words"));
const wanted = /** @type {HTMLSelectElement} */ (document.getElementById("status"));
const shown = /** @type {HTMLElement} */ (document.getElementById("shown"));
const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-status]")]);

/** @returns {void} */
function filter() {
  const terms = words.value.toLowerCase().split(/\s+/);
  const statuses = wanted.value.split(" ");
  for (const row of rows) {
    const text = `${row.dataset.names ?? ""} ${(row.querySelector(".words") ?? row).textContent}`.toLowerCase();
    const own = (row.dataset.status ?? "").split(" ");
    const fits = wanted.value === "" || statuses.some((status) => own.includes(status));
    row.classList.toggle("filtered", !(fits && terms.every((term) => text.includes(term))));
  }
  const left = rows.filter((row) => !row.classList.contains("filtered")).length;
  shown.textContent = left === rows.length ? "" : `${left} of ${rows.length} rows`;
}

words.addEventListener("input", filter);
wanted.addEventListener("input", filter);
// A link may lead to a finding that the filter has hidden.
addEventListener("hashchange", () => {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.classList.contains("filtered")) {
    words.value = wanted.value = "";
    filter();
    target.scrollIntoView();
  }
});
