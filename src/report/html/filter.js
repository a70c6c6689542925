// @ts-check
// Hides the rows of the report that do not match the filter in the navigation bar.
//
// Any element with a `data-status` attribute counts as a row. That attribute lists the row's
// statuses. `data-names` lists its devices one by one, because the visible text folds them into
// ranges such as n[01-04].

/** The search box. A row must contain every word in it. */
const words = /** @type {HTMLInputElement} */ (document.getElementById("words"));
/** The menu of statuses. Its value lists those to show, and is empty for all. */
const wanted = /** @type {HTMLSelectElement} */ (document.getElementById("status"));
/** Says how many rows are left while the filter hides any. */
const counter = /** @type {HTMLElement} */ (document.getElementById("shown"));
const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-status]")]);

/**
 * @param {HTMLElement} row
 * @returns {boolean}
 */
function matchesWords(row) {
  // A finding marks the part to search with the class `words`, which leaves out its raw evidence.
  const searched = row.querySelector(".words") ?? row;
  const text = `${row.dataset.names ?? ""} ${searched.textContent}`.toLowerCase();
  const terms = words.value.toLowerCase().split(/\s+/);
  return terms.every((term) => text.includes(term));
}

/**
 * @param {HTMLElement} row
 * @returns {boolean}
 */
function matchesStatus(row) {
  if (wanted.value === "") {
    return true;
  }
  const rowStatuses = (row.dataset.status ?? "").split(" ");
  return wanted.value.split(" ").some((status) => rowStatuses.includes(status));
}

/** @returns {void} */
function applyFilter() {
  let visible = 0;
  for (const row of rows) {
    const matches = matchesStatus(row) && matchesWords(row);
    row.classList.toggle("filtered", !matches);
    if (matches) {
      visible += 1;
    }
  }
  counter.textContent = visible === rows.length ? "" : `${visible} of ${rows.length} rows`;
}

/**
 * Clears the filter if a link has led to a finding that the filter hides.
 * @returns {void}
 */
function revealLinkTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.classList.contains("filtered")) {
    words.value = "";
    wanted.value = "";
    applyFilter();
    target.scrollIntoView();
  }
}

words.addEventListener("input", applyFilter);
wanted.addEventListener("input", applyFilter);
addEventListener("hashchange", revealLinkTarget);
