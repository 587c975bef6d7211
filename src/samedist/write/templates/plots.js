// Draws what is chosen. The choice lives in the address, so that links and Back just work.
"use strict";
(async () => {
  const element = (id) => document.getElementById(id);
  const make = (tag, properties, ...children) => {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  };

  const bytes = Uint8Array.from(atob(element("data").textContent), (letter) => letter.charCodeAt(0));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const data = await new Response(unpacked).json();

  const [ALIKE, DIFFERS, FAILS] = [0, 1, 2];
  const CONFIG = { displayModeBar: false, responsive: true };
  // On paper, a figure is drawn at a width that fits any page.
  const PRINTED_WIDTHS = { wide: 680, narrow: 330 };
  const PRINTED_MAP = { width: 680, tallest: 640 };
  const { candidates, candidateNames, columnNames, fields } = data;
  const places = (items) => items.map((_, place) => place);
  const metrics = places(fields).filter((f) => fields[f].isMetric);
  // The map can be coloured by each metric, and by the verdict.
  const colourings = [
    ...metrics.map((f) => ({ ...fields[f], f, meaning: `${fields[f].meaning} Darker is further from the original.` })),
    { title: "Verdict", meaning: `Yellow differs beyond chance${data.hasGate ? ", and red fails the gate" : ""}.` },
  ];
  const VERDICT_COLOURS = [[0, "#eef3f7"], [0.5, "#f0c04a"], [1, "#c0280c"]];
  // More marks than this would bury the map, and take long to draw.
  const MOST_MARKS = 3000;
  const hasRoomForMarks = candidates.flatMap((candidate) => candidate.marks).filter(Boolean).length <= MOST_MARKS;
  const valueAt = (f, i, j) => candidates[i].values[f]?.[j] ?? null;

  // --- The choice

  const inAddress = (address) => Object.fromEntries(new URLSearchParams(address.slice(1)));
  const pairKey = (a, b) => `${Math.min(a, b)}-${Math.max(a, b)}`;
  const columnsOf = (pair) => pair.split("-").map(Number);

  // One that fails comes before one that differs, and that before one that is only far.
  function worstColumn({ marks, values }) {
    const severity = marks.map((mark, j) => 2 * mark + values[metrics[0]][j]);
    return severity.reduce((worst, value, j) => (value > severity[worst] ? j : worst), 0);
  }

  function chosen() {
    const given = inAddress(location.hash);
    const isPlace = (text, items) => /^\d+$/.test(text) && text < items.length;
    const place = (name, items, otherwise) => (isPlace(given[name], items) ? +given[name] : otherwise);
    const choice = {
      study: place("study", columnNames.full, data.firstStudied),
      metric: place("metric", colourings, hasRoomForMarks ? 0 : metrics.length),
    };
    if (!candidates.length) return choice;
    const candidate = place("candidate", candidates, 0);
    const column = place("column", columnNames.full, worstColumn(candidates[candidate]));
    const pairs = candidates[candidate].relations?.distances.map(([pair]) => pair) ?? [];
    const sides = given.pair?.split("-") ?? [];
    const isPair = sides.length === 2 && sides.every((side) => isPlace(side, columnNames.full));
    const ofColumn = "column" in given && pairs.find((pair) => columnsOf(pair).includes(column));
    return { ...choice, candidate, column, pair: isPair ? pairKey(...sides) : ofColumn || pairs[0] };
  }

  // Changes some of the choice, and keeps the rest. `to` is the id of where to land.
  function choose(changes, dropped = []) {
    const next = inAddress(location.hash);
    for (const name of ["to", ...dropped]) delete next[name];
    location.hash = new URLSearchParams({ ...next, ...changes });
    show();
    land(changes.to);
  }

  function land(id) {
    const target = id && element(id);
    if (!target) return;
    document.querySelector(".landed")?.classList.remove("landed");
    target.classList.add("landed");
    target.dispatchEvent(new Event("landing", { bubbles: true })); // which unfolds its list
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    target.scrollIntoView();
  }

  function fillMenu(id, labels, values = places(labels)) {
    element(id).replaceChildren(...labels.map((label, place) => new Option(label, values[place])));
  }

  function addMenu(id, name, labels, dropped) {
    if (!element(id)) return;
    fillMenu(id, labels);
    element(id).addEventListener("change", () => choose({ ...(name === "candidate" && { column: shown.column }), [name]: element(id).value }, dropped));
  }

  // --- Figures. A sentence stands in for one that there is not.

  function drawFigures(id, figures) {
    const box = element(id);
    // Later, since Plotly may still be drawing them.
    box.querySelectorAll(".js-plotly-plot").forEach((plot) => setTimeout(Plotly.purge, 0, plot));
    const plots = [];
    box.replaceChildren(
      ...[...new Set([figures].flat())].map((figure) => {
        if (typeof figure === "string") return make("p", { className: "note" }, figure);
        const plot = make("div", { style: `height: ${figure.layout.height}px` });
        plots.push([plot, structuredClone(figure)]);
        const caption = make("figcaption", {}, figure.caption);
        return make("figure", figure.id ? { id: figure.id } : {}, make("h3", {}, figure.title), plot, caption);
      }),
    );
    for (const [plot, figure] of plots) {
      Plotly.newPlot(plot, figure.data, { ...figure.layout, ...tickFonts(figure.layout, plot.clientWidth) }, CONFIG);
    }
    return plots.map(([plot]) => plot);
  }

  // Makes upright labels small enough to stand side by side. Those down the side shrink too, to leave room.
  function tickFonts(layout, width) {
    const { xaxis, xaxis2, yaxis } = layout;
    if (xaxis.tickangle !== -90) return {};
    const letters = Math.max(...yaxis.ticktext.flatMap((text) => text.split("<br>")).map((text) => text.replace(/&#\d+;/g, "&").length));
    const labels = xaxis.ticktext.length * (xaxis2 ? 2.1 : 1);
    const size = Math.min(12, (width - (xaxis2 ? 110 : 40)) / (1.25 * labels + 0.6 * letters));
    const axes = Object.entries({ xaxis, xaxis2, yaxis }).filter(([, axis]) => axis);
    return Object.fromEntries(axes.map(([name, axis]) => [name, { ...axis, tickfont: { size } }]));
  }

  const frame = (y, x) => [{ type: "rect", x0: x - 0.5, x1: x + 0.5, y0: y - 0.5, y1: y + 0.5, line: { color: "#1c2126", width: 2 } }];

  // --- The map. The longer of its two lists runs down the page, where names have room.

  const columnsGoDown = columnNames.full.length > candidates.length;
  const [down, across] = columnsGoDown ? [columnNames, candidateNames] : [candidateNames, columnNames];
  const oriented = (a, b) => (columnsGoDown ? [b, a] : [a, b]); // (candidate, column) ⇄ (y, x)
  const overMap = (cell) => places(down.full).map((y) => places(across.full).map((x) => cell(...oriented(y, x))));

  function namedAxis(names, most) {
    const tickvals = places(names.ticks).filter((place) => place % Math.ceil(names.ticks.length / most) === 0);
    const ticktext = tickvals.map((place) => names.ticks[place]);
    const range = [-0.5, names.ticks.length - 0.5];
    return { tickvals, ticktext, range, automargin: true, showgrid: false, zeroline: false, ticks: "" };
  }

  const mapFrame = ({ candidate, column }) => frame(...oriented(candidate, column));

  function drawMap(choice, { width, tallest } = { width: null, tallest: 1100 }) {
    const { f } = colourings[choice.metric];
    const z = overMap((i, j) => (f === undefined ? candidates[i].marks[j] : valueAt(f, i, j)));
    const rowHeight = Math.min(24, tallest / z.length);
    const cellWidth = ((width ?? element("map").clientWidth) - 190) / z[0].length;
    const size = Math.max(1, Math.min(8, 0.6 * Math.min(rowHeight, cellWidth)));
    const marked = (mark, symbol, color) => {
      const cells = candidates.flatMap((candidate, i) => places(candidate.marks).filter((j) => candidate.marks[j] === mark).map((j) => oriented(i, j)));
      return { y: cells.map(([y]) => y), x: cells.map(([, x]) => x), mode: "markers", hoverinfo: "skip", marker: { symbol, color, size, line: { color: "#fff", width: size > 5 ? 0.7 : 0 } } };
    };
    const gap = Math.min(rowHeight, cellWidth) > 6 ? 1 : 0;
    const words = ["", "<br>differs", "<br>fails the gate"];
    const heat = {
      type: "heatmap", z, zmin: 0, xgap: gap, ygap: gap, hoverongaps: false,
      zmax: Math.max(data.style.fullColour, ...z.map((row) => Math.max(...row))),
      colorscale: data.style.colours, colorbar: { thickness: 10, outlinewidth: 0, lenmode: "pixels", len: 120, y: 1, yanchor: "top" },
      text: overMap((i, j) => `${candidateNames.hover[i]}<br>${columnNames.hover[j]}${words[candidates[i].marks[j]]}`),
      hovertemplate: "%{text}<br>%{z}<extra></extra>",
    };
    if (f === undefined) {
      Object.assign(heat, { zmax: FAILS, colorscale: VERDICT_COLOURS, showscale: false, hovertemplate: "%{text}<extra></extra>" });
    }
    const marks = hasRoomForMarks ? [marked(DIFFERS, "circle", "#1c2126"), marked(FAILS, "x", "#c0280c")] : [];
    element("marks-meaning").hidden = !hasRoomForMarks;
    const longest = Math.max(...across.menu.map((name) => Math.min(20, name.length)));
    const isTurned = 7.5 * longest > cellWidth;
    const height = Math.round(Math.max(130, rowHeight * z.length) + (isTurned ? 20 + 7 * longest : 40));
    const yaxis = namedAxis(down, Math.floor((rowHeight * z.length) / 14));
    element("map").style.height = `${height}px`;
    return Plotly.react(element("map"), [heat, ...marks], {
      ...structuredClone(data.style.layout), width, height, showlegend: false, shapes: mapFrame(choice),
      xaxis: { ...namedAxis(across, Math.max(2, Math.floor((cellWidth * z[0].length) / 14))), side: "top", tickangle: isTurned ? -90 : 0 },
      yaxis: { ...yaxis, range: yaxis.range.reverse() },
    }, CONFIG);
  }

  // --- One column of one candidate

  function showVerdict(id, word, tone, sentences) {
    Object.assign(element(id).querySelector(".badge"), { textContent: word, className: `badge ${tone}` });
    const item = ([text, link]) => make("li", {}, text, ...(link ? [" ", make("a", { className: "see", href: link[0] }, link[1])] : []));
    element(id).querySelector("ul").replaceChildren(...sentences.map(item));
  }

  function showVerdicts(i, j) {
    const { error, marks, words, standing } = candidates[i];
    showVerdict("candidate-verdict", standing[0], standing[1], [[standing[2]]]);
    const [word, tone, otherwise] = {
      [ALIKE]: ["Alike", "good", "No difference was found in this column."],
      [DIFFERS]: ["Differs", "warning", "It differs from the original beyond chance."],
      [FAILS]: ["Fails", "bad", "This column fails the gate."],
    }[marks[j]];
    const sentences = words?.[j] ?? [];
    showVerdict("cell-verdict", word, tone, marks[j] === ALIKE || !sentences.length ? [[otherwise], ...sentences] : sentences);
    element("cell-verdict").hidden = Boolean(error);
  }

  function showNumbers(i, j) {
    const spell = (f, value) =>
      fields[f].isInteger ? value.toLocaleString("en") : value && Math.abs(value) < 1e-4 ? value.toExponential(1) : String(value);
    const item = (f) => {
      const yardstick = fields[f].isMetric && data.holdout !== null && i !== data.holdout ? valueAt(f, data.holdout, j) : null;
      const meaning = fields[f].meaning + (yardstick === null ? "" : ` The holdout's is ${spell(f, yardstick)}.`);
      return make("div", {}, make("dt", {}, fields[f].title), make("dd", {}, spell(f, valueAt(f, i, j))), make("dd", {}, meaning));
    };
    const known = places(fields).filter((f) => valueAt(f, i, j) !== null);
    const main = known.filter((f) => fields[f].isMain).sort((a, b) => fields[a].isInteger - fields[b].isInteger);
    element("numbers").replaceChildren(...main.map(item));
    element("more-numbers").replaceChildren(...known.filter((f) => !fields[f].isMain).map(item));
    element("more").hidden = main.length === known.length;
  }

  function showColumn({ candidate: i, column: j }) {
    element("close-up-title").textContent = `${columnNames.full[j]} in ${candidateNames.full[i]}`;
    showVerdicts(i, j);
    showNumbers(i, j);
    drawFigures("cell-figures", candidates[i].noPlots ?? data.figures[j][data.plotted.indexOf(i)]);
  }

  function showMatrix({ candidate: i }) {
    const { relations, noPlots } = candidates[i];
    const [matrix] = drawFigures("matrix", relations && !noPlots ? relations.matrix : []);
    matrix?.parentNode.lastChild.append(make("span", { className: "on-screen" }, " Choose a cell to see that pair."));
    // Its rows begin with the second column.
    matrix?.on("plotly_click", ({ points: [{ x, y }] }) => choose({ pair: pairKey(relations.columns[x], relations.columns[y + 1]), to: "relations" }));
  }

  function showPair({ candidate: i, pair }) {
    const { relations, noPlots } = candidates[i];
    const distances = new Map(relations?.distances);
    const named = (key, names) => columnsOf(key).map((j) => names[j]).join(" and ");
    const pairs = [...new Set([...distances.keys(), ...Object.keys(relations?.words ?? {}), ...(pair ? [pair] : [])])];
    const label = (key) =>
      `${distances.has(key) ? `${distances.get(key).toFixed(3)}: ` : ""}${named(key, columnNames.short)}${noPlots || relations.figures[key] ? "" : " (no plot)"}`;
    element("relations-title").textContent = `${pair ? named(pair, columnNames.full) : "Relations"} in ${candidateNames.full[i]}`;
    fillMenu("pair", pairs.map(label), pairs);
    element("pair").closest("p").hidden = !pair;
    const distance = distances.has(pair) ? [`Their pair distance is ${distances.get(pair).toFixed(4)}, from 0 (they go together as in the original) to 1.`] : [];
    element("pair-words").textContent = [...(relations?.words[pair] ?? []), ...distance].join(" ");
    drawFigures("pair-figure", noPlots ?? relations.figures[pair] ?? relations.noFigure);
    const matrix = element("matrix").querySelector(".js-plotly-plot");
    const [x, y] = matrix && pair ? columnsOf(pair).map((j) => relations.columns.indexOf(j)) : [-1, -1];
    if (matrix) Plotly.relayout(matrix, { shapes: Math.min(x, y) < 0 ? [] : frame(y - 1, x) });
  }

  function showSubgroups({ candidate: i }) {
    element("subgroups-title").textContent = `Subgroups in ${candidateNames.full[i]}`;
    drawFigures("subgroup-map", candidates[i].subgroups.map);
    drawFigures("subgroup-figures", candidates[i].subgroups.worst);
  }

  function showStudy({ study: j }) {
    const { figures, headings, rows } = data.study[j];
    const cell = (tag) => (text, k) => {
      const made = make(tag, { className: k ? "" : "name text" }, text);
      made.dataset.title = headings[k];
      return made;
    };
    element("study-title").textContent = `By sample size, in ${columnNames.full[j]}`;
    element("study-table").tHead.replaceChildren(make("tr", {}, ...headings.map(cell("th"))));
    element("study-table").tBodies[0].replaceChildren(...rows.map((row) => make("tr", {}, ...row.map(cell("td")))));
    drawFigures("study-figures", figures);
  }

  // --- Putting it together

  const MENUS = { "study-column": "study", metric: "metric", candidate: "candidate", column: "column", pair: "pair" };
  let shown = {};

  function show() {
    const choice = chosen();
    const changed = (...names) => names.some((name) => choice[name] !== shown[name]);
    if (data.study && changed("study")) showStudy(choice);
    if (candidates.length) {
      const { title, meaning } = colourings[choice.metric];
      element("metric-meaning").replaceChildren(make("dfn", {}, `${title}:`), ` ${meaning}`);
      if (candidates.length > 1 && changed("metric")) drawMap(choice);
      else if (candidates.length > 1 && changed("candidate", "column")) Plotly.relayout(element("map"), { shapes: mapFrame(choice) });
      if (changed("candidate", "column")) showColumn(choice);
      if (element("subgroups") && changed("candidate")) showSubgroups(choice);
      if (element("relations") && changed("candidate")) showMatrix(choice);
      if (element("relations") && changed("candidate", "pair")) showPair(choice);
    }
    for (const [id, name] of Object.entries(MENUS)) if (element(id)) element(id).value = choice[name];
    shown = choice;
  }

  function resizeFigures(widthOf, ofMap) {
    if (candidates.length > 1) drawMap(shown, ofMap);
    for (const plot of document.querySelectorAll("figure .js-plotly-plot")) {
      const width = widthOf(plot);
      Plotly.relayout(plot, { width, ...tickFonts(plot.layout, width ?? plot.clientWidth) });
    }
  }

  const someLackPlots = data.plotted.length && data.plotted.length < candidates.length;
  addMenu("study-column", "study", columnNames.menu);
  addMenu("metric", "metric", colourings.map((colouring) => colouring.title));
  addMenu("candidate", "candidate", candidateNames.menu.map((name, i) => (someLackPlots && candidates[i].noPlots ? `${name} (no plots)` : name)), ["pair"]);
  addMenu("column", "column", columnNames.menu, ["pair"]);
  addMenu("pair", "pair", []);
  show();
  land(inAddress(location.hash).to);

  addEventListener("hashchange", show);
  addEventListener("pageshow", show);
  addEventListener("beforeprint", () => resizeFigures((plot) => PRINTED_WIDTHS[plot.closest(".wide") ? "wide" : "narrow"], PRINTED_MAP));
  addEventListener("afterprint", () => resizeFigures(() => null));
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const changes = inAddress(link.hash);
    choose(changes, "candidate" in changes ? ["column", "pair"] : []);
  });
  // Plotly takes the end of any swipe for a tap. Without touches, it gets the browser's own clicks.
  addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  element("map")?.on?.("plotly_click", ({ points: [point] }) => {
    const [candidate, column] = oriented(point.y, point.x);
    choose({ candidate, column, to: "close-up" }, ["pair"]);
  });
  document.body.dataset.ready = "";
})();
