// Sorts the tables, folds long lists on screen, wraps long names, and fits the page to sign on its sheet.
"use strict";
const { enliven, letNamesWrap } = (() => {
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

  function enliven(holder) {
    for (const container of holder.querySelectorAll("[data-noun]")) {
      if (container.tBodies?.length) makeSortable(container);
      makeFoldable(container, container.tBodies?.[0] ?? container);
    }
  }

  // A browser takes a name with underscores for one word, and would break it anywhere.
  function letNamesWrap(holder) {
    const walker = document.createTreeWalker(holder, NodeFilter.SHOW_TEXT);
    const long = [];
    for (let node; (node = walker.nextNode()); ) {
      if (/\S{17}/.test(node.data) && !node.parentNode.closest("script, style, svg, select")) long.push(node);
    }
    for (const node of long) {
      const parts = node.data.split(/(?<=[_/\\]|[a-z],|[a-z]\.(?=[a-z])|[a-z](?=[A-Z]))/);
      node.replaceWith(...parts.flatMap((part) => [document.createElement("wbr"), part]).slice(1));
    }
  }

  // Inside margins of 15 mm, this is a little narrower than A4 and shorter than Letter, in pixels.
  const PAPER = { width: 670, height: 925 };
  const TYPE = { largest: 11, smallest: 6, step: 0.25 };

  function fitOnPaper(sheet) {
    const copy = sheet.cloneNode(true);
    copy.id = "";
    copy.style = `position: absolute; visibility: hidden; width: ${PAPER.width}px`;
    sheet.after(copy);
    let size = TYPE.largest;
    for (; size > TYPE.smallest; size -= TYPE.step) {
      copy.style.fontSize = `${size}px`;
      if (copy.offsetHeight <= PAPER.height) break;
    }
    copy.remove();
    sheet.style.setProperty("--on-paper", `${size}px`);
  }

  const openAll = document.getElementById("open-all");
  openAll.hidden = false;
  openAll.addEventListener("click", () => {
    const isOpening = openAll.textContent === "Open all";
    for (const details of document.querySelectorAll("details")) details.open = isOpening;
    openAll.textContent = isOpening ? "Close all" : "Open all";
  });
  enliven(document);
  letNamesWrap(document.body);
  document.querySelectorAll(".sheet").forEach(fitOnPaper);
  return { enliven, letNamesWrap };
})();
