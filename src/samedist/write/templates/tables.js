// Sorts the tables, and folds long lists on screen. Print shows everything.
"use strict";
(() => {
  // report.css shows about 10 of a folded list. Folding away only a few would not be worth a click.
  const FOLDED_BEYOND = 15;

  function makeFoldable(container, list) {
    if (list.children.length <= FOLDED_BEYOND) return;
    const button = Object.assign(document.createElement("button"), { className: "show-all" });
    const toggle = () => {
      const isFolded = list.classList.toggle("folded");
      const count = list.children.length.toLocaleString("en");
      button.textContent = isFolded ? `Show all ${count} ${container.dataset.noun}` : "Show fewer";
      button.setAttribute("aria-expanded", !isFolded);
    };
    // What the reader was looking at stays where it is: the rows as more appear, the button as they go.
    button.addEventListener("click", () => {
      const isOnScreen = (item) => item.offsetHeight && item.getBoundingClientRect().top >= 0;
      const anchor = (list.classList.contains("folded") && [...list.children].find(isOnScreen)) || button;
      const before = anchor.getBoundingClientRect().top;
      toggle();
      scrollBy(0, anchor.getBoundingClientRect().top - before);
    });
    list.addEventListener("landing", ({ target }) => target.offsetHeight || toggle());
    container.after(button);
    toggle();
  }

  function sortBy(table, heading) {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const texts = new Intl.Collator("en", { numeric: true });
    const compare = (a, b) => {
      if (heading.classList.contains("text")) return sign * texts.compare(a.textContent, b.textContent);
      const [x, y] = [a.dataset.order, b.dataset.order];
      return x && y ? sign * (x - y) : !x - !y; // cells with no number go last
    };
    const cell = (row) => row.cells[heading.cellIndex];
    table.tBodies[0].append(...[...table.tBodies[0].rows].sort((a, b) => compare(cell(a), cell(b))));
  }

  function makeSortable(table) {
    if (table.tBodies[0].rows.length < 2) return;
    for (const heading of table.tHead.rows[0].cells) {
      const button = document.createElement("button");
      button.append(...heading.childNodes);
      button.addEventListener("click", () => sortBy(table, heading));
      heading.append(button);
    }
  }

  for (const container of document.querySelectorAll("[data-noun]")) {
    if (container.tBodies?.length) makeSortable(container);
    makeFoldable(container, container.tBodies?.[0] ?? container);
  }

  let openedForPrint = [];
  addEventListener("beforeprint", () => {
    openedForPrint = [...document.querySelectorAll("details:not([open])")];
    for (const details of openedForPrint) details.open = true;
  });
  addEventListener("afterprint", () => {
    for (const details of openedForPrint) details.open = false;
  });
})();
