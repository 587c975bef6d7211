// Draws what is chosen, in the sections that are open. The choice lives in the address, so that links and Back just work.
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
  const CONFIG = { displayModeBar: false };
  // On paper, a figure is drawn at a width that fits any page.
  const PRINTED_WIDTHS = { wide: 670, narrow: 325 };
  const TALLEST_MAP = { screen: 1100, paper: 640 };
  let isOnPaper = false;
  const { candidates, candidateNames, columnNames, fields, panels } = data;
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

  // A section with a menu of its own opens on the worst candidate, unless the reader has chosen one.
  function chosen() {
    const given = inAddress(location.hash);
    const isPlace = (text, items) => /^\d+$/.test(text) && text < items.length;
    const place = (name, items, otherwise) => (isPlace(given[name], items) ? +given[name] : otherwise);
    const candidateFor = (name, worst) => place(name, candidates, place("candidate", candidates, worst));
    const choice = { metric: place("metric", colourings, hasRoomForMarks ? 0 : metrics.length) };
    for (const { id, ofColumns, first } of panels) {
      choice[id] = ofColumns ? place(id, columnNames.full, first) : candidateFor(id, first);
    }
    if (!candidates.length) return choice;
    const candidate = place("candidate", candidates, 0);
    const column = place("column", columnNames.full, worstColumn(candidates[candidate]));
    const related = candidateFor("related", data.worstRelated);
    const sides = given.pair?.split("-") ?? [];
    const isPair = sides.length === 2 && sides.every((side) => isPlace(side, columnNames.full));
    const pair = isPair ? pairKey(...sides) : candidates[related].relations?.distances[0]?.[0];
    return { ...choice, candidate, column, related, pair };
  }

  // What goes back to its default when a choice changes.
  const FOLLOWERS = {
    candidate: ["column", "related", "pair", ...panels.filter((panel) => !panel.ofColumns).map((panel) => panel.id)],
    related: ["pair"],
  };

  // Changes some of the choice, and keeps the rest. `to` is the id of where to land.
  function choose(changes) {
    const next = inAddress(location.hash);
    for (const name of ["to", ...Object.keys(changes).flatMap((name) => FOLLOWERS[name] ?? [])]) delete next[name];
    location.hash = new URLSearchParams({ ...next, ...changes });
    land(changes.to);
  }

  function land(id) {
    // A panel's figures exist only once it is open.
    const panel = panels.find((panel) => id?.startsWith(`${panel.id}-`));
    let fold = id && element(panel?.id ?? id);
    for (; (fold = fold?.closest?.("details")); fold = fold.parentNode) fold.open = true;
    show();
    const target = id && element(id);
    if (!target) return;
    document.querySelector(".landed")?.classList.remove("landed");
    target.classList.add("landed");
    target.dispatchEvent(new Event("landing", { bubbles: true })); // which unfolds its list
    target.querySelector(".why > details")?.setAttribute("open", "");
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    target.scrollIntoView();
  }

  function fillMenu(id, labels, values = places(labels)) {
    element(id).replaceChildren(...labels.map((label, place) => new Option(label, values[place])));
  }

  // --- Figures. A sentence stands in for one that there is not.

  const widthOf = (plot) => (isOnPaper ? PRINTED_WIDTHS[plot.closest(".figures:not(.wide)") ? "narrow" : "wide"] : plot.clientWidth);

  function drawFigures(id, figures) {
    const box = element(id);
    // Later, since Plotly may still be drawing them.
    box.querySelectorAll(".js-plotly-plot").forEach((plot) => setTimeout(Plotly.purge, 0, plot));
    const plots = [];
    box.replaceChildren(
      ...[...new Set([figures].flat())].map((figure, k) => {
        if (typeof figure === "string") return make("p", { className: "note" }, figure);
        const plot = make("div");
        plots.push([plot, structuredClone(figure)]);
        return make("figure", { id: `${id}-${k}` }, make("h4", {}, figure.title), plot, make("figcaption", {}, figure.caption));
      }),
    );
    for (const [plot, figure] of plots) draw(plot, figure.data, figure.layout);
    return plots.map(([plot]) => plot);
  }

  function draw(plot, traces, layout) {
    const sized = { ...layout, width: widthOf(plot) };
    const fitted = traces[0].type === "heatmap" ? withLabelsFitted(sized, traces[0]) : sized;
    plot.style.height = `${fitted.height}px`;
    Plotly.react(plot, traces, fitted, CONFIG);
  }

  const ruler = make("canvas").getContext("2d");
  const { font } = data.style.layout;
  ruler.font = `${font.size}px ${font.family}`;
  const LINE_HEIGHT = 1.25;

  function widestLabel({ ticktext }) {
    const lines = ticktext.flatMap((text) => text.split("<br>"));
    const plain = (line) => line.replace(/&#(\d+);/g, (_, code) => String.fromCodePoint(code));
    return Math.max(...lines.map((line) => ruler.measureText(plain(line)).width));
  }

  // A heat map's labels stand upright. Lays them flat if they have room, or else shrinks them until they stand side by side.
  function withLabelsFitted(layout, { colorbar, showscale }) {
    const { xaxis, yaxis, width, meta } = layout;
    const heightWith = (pixels) => Math.round(layout.height - meta.room + pixels);
    const hasScaleBeside = showscale !== false && colorbar.x === undefined;
    const room = width - (hasScaleBeside ? 90 : 40);
    const labels = xaxis.ticktext.length;
    if (labels * (widestLabel(xaxis) + 8) <= room - widestLabel(yaxis)) {
      return { ...layout, height: heightWith(LINE_HEIGHT * font.size), xaxis: { ...xaxis, tickangle: 0 } };
    }
    const size = Math.min(font.size, room / (LINE_HEIGHT * labels + widestLabel(yaxis) / font.size));
    const axes = ["xaxis", "yaxis", "yaxis2"].filter((name) => layout[name]);
    const height = heightWith((widestLabel(xaxis) * size) / font.size);
    return { ...layout, height, ...Object.fromEntries(axes.map((name) => [name, { ...layout[name], tickfont: { size } }])) };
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

  function showMap(choice) {
    const { f, title, meaning } = colourings[choice.metric];
    element("metric-meaning").replaceChildren(make("dfn", {}, `${title}:`), ` ${meaning}`);
    const z = overMap((i, j) => (f === undefined ? candidates[i].marks[j] : valueAt(f, i, j)));
    const rowHeight = Math.min(24, TALLEST_MAP[isOnPaper ? "paper" : "screen"] / z.length);
    const cellWidth = (widthOf(element("map")) - 90 - widestLabel({ ticktext: down.ticks })) / z[0].length;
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
    const yaxis = namedAxis(down, Math.floor((rowHeight * z.length) / 16));
    const xaxis = namedAxis(across, Math.max(2, Math.floor((cellWidth * z[0].length) / 13)));
    draw(element("map"), [heat, ...marks], {
      ...structuredClone(data.style.layout), showlegend: false, shapes: mapFrame(choice),
      height: Math.max(130, rowHeight * z.length) + 40, meta: { room: 0 },
      xaxis: { ...xaxis, side: "top", tickangle: -90 },
      yaxis: { ...yaxis, range: yaxis.range.reverse() },
    });
    element("map").removeAllListeners("plotly_click");
    element("map").on("plotly_click", ({ points: [point] }) => {
      const [candidate, column] = oriented(point.y, point.x);
      choose({ candidate, column, to: "close-up" });
    });
  }

  // --- One column of one candidate

  function showVerdict(id, word, tone, sentences) {
    Object.assign(element(id).querySelector(".badge"), { textContent: word, className: `badge ${tone}` });
    const link = ([href, words]) => [" ", make("a", { className: "see", href }, words)];
    const item = ([text, links = []]) => make("li", {}, text, ...links.flatMap(link));
    element(id).querySelector("ul").replaceChildren(...sentences.map(item));
  }

  function showVerdicts(i, j) {
    const { error, marks, words, standing } = candidates[i];
    showVerdict("candidate-verdict", standing[0], standing[1], [[standing[2]]]);
    const [word, tone, otherwise] = {
      [ALIKE]: ["Alike", "good", `It does not differ beyond ${data.hasTolerance ? "chance and the tolerance" : "chance"}.`],
      [DIFFERS]: ["Differs", "warning", "It differs from the original beyond chance."],
      [FAILS]: ["Fails", "bad", "This column fails the gate."],
    }[marks[j]];
    const sentences = words?.[j] ?? [];
    showVerdict("cell-verdict", word, tone, marks[j] === ALIKE || !sentences.length ? [...sentences, [otherwise]] : sentences);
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

  function showMatrix({ related: i }) {
    const { relations, noPlots } = candidates[i];
    const [matrix] = drawFigures("matrix", relations && !noPlots ? relations.matrix : []);
    matrix?.parentNode.lastChild.append(make("span", { className: "on-screen" }, " Choose a cell to see that pair."));
    // Its rows begin with the second column.
    matrix?.on("plotly_click", ({ points: [{ x, y }] }) => choose({ related: i, pair: pairKey(relations.columns[x], relations.columns[y + 1]), to: "relations" }));
  }

  function showPair({ related: i, pair }) {
    const { relations, noPlots } = candidates[i];
    const distances = new Map(relations?.distances);
    const named = (key, names) => columnsOf(key).map((j) => names[j]).join(" and ");
    const pairs = [...new Set([...distances.keys(), ...Object.keys(relations?.words ?? {}), ...(pair ? [pair] : [])])];
    const label = (key) =>
      `${distances.has(key) ? `${distances.get(key).toFixed(3)}: ` : ""}${named(key, columnNames.short)}${noPlots || relations.figures[key] ? "" : " (no plot)"}`;
    element("relations-title").textContent = `${pair ? named(pair, columnNames.full) : "Relations"} in ${candidateNames.full[i]}`;
    fillMenu("pair", pairs.map(label), pairs);
    element("pair").closest("label").hidden = !pair;
    const distance = distances.has(pair) ? [`Their pair distance is ${distances.get(pair).toFixed(4)}, from 0 (they go together as in the original) to 1.`] : [];
    element("pair-words").textContent = [...(relations?.words[pair] ?? []), ...distance].join(" ");
    drawFigures("pair-figure", noPlots ?? relations.figures[pair] ?? relations.noFigure);
    const matrix = element("matrix").querySelector(".js-plotly-plot");
    const [x, y] = matrix && pair ? columnsOf(pair).map((j) => relations.columns.indexOf(j)) : [-1, -1];
    if (matrix) Plotly.relayout(matrix, { shapes: Math.min(x, y) < 0 ? [] : frame(y - 1, x) });
  }

  function showPanel(id, { title, table, figures }) {
    element(`${id}-title`).textContent = title;
    element(`${id}-numbers`).innerHTML = table; // the page's own template has escaped it
    enliven(element(`${id}-numbers`));
    drawFigures(`${id}-figures`, figures);
  }

  // --- Putting it together

  // Each is drawn while its section is open, and again when its part of the choice or the page's width changes.
  const parts = [
    { section: "overview", by: ["metric"], show: showMap },
    { section: "overview", by: ["candidate", "column"], show: (choice) => Plotly.relayout(element("map"), { shapes: mapFrame(choice) }) },
    { section: "close-up", by: ["candidate", "column"], show: showColumn },
    { section: "relations", by: ["related"], show: showMatrix },
    { section: "relations", by: ["related", "pair"], show: showPair },
    ...panels.map(({ id, views }) => ({ section: id, by: [id], show: (choice) => showPanel(id, views[choice[id]]) })),
  ];

  const someLackPlots = data.plotted.length && data.plotted.length < candidates.length;
  const candidateLabels = candidateNames.menu.map((name, i) => (someLackPlots && candidates[i].noPlots ? `${name} (no plots)` : name));
  // A menu `keeps` that part of what is shown, which would otherwise go back to its default.
  const menus = [
    { id: "metric", labels: colourings.map((colouring) => colouring.title) },
    { id: "candidate", labels: candidateLabels, keeps: "column" },
    { id: "column", labels: columnNames.menu },
    { id: "related", labels: candidateLabels },
    { id: "pair", labels: [] },
    ...panels.map(({ id, ofColumns }) => ({ id: `${id}-menu`, name: id, labels: ofColumns ? columnNames.menu : candidateLabels })),
  ].filter(({ id }) => element(id));

  function show() {
    const choice = chosen();
    const width = isOnPaper ? "paper" : document.querySelector("main").clientWidth;
    for (const part of parts.filter(({ section }) => element(section)?.open)) {
      const state = [width, ...part.by.map((name) => choice[name])].join();
      if (state === part.state) continue;
      part.state = state;
      part.show(choice);
      letNamesWrap(element(part.section));
    }
    for (const { id, name = id } of menus) element(id).value = choice[name];
  }

  for (const { id, name = id, labels, keeps } of menus) {
    fillMenu(id, labels);
    element(id).addEventListener("change", () => {
      const kept = keeps ? { [keeps]: chosen()[keeps] } : {};
      choose({ ...kept, [name]: element(id).value, open: element(id).closest(".section").id });
    });
  }
  element(inAddress(location.hash).open)?.setAttribute("open", "");
  land(inAddress(location.hash).to);

  for (const event of ["hashchange", "pageshow", "resize"]) addEventListener(event, show);
  addEventListener("toggle", show, { capture: true });
  addEventListener("beforeprint", () => {
    isOnPaper = true;
    show();
  });
  // The page still has the paper's layout until the next frame.
  addEventListener("afterprint", () => {
    isOnPaper = false;
    requestAnimationFrame(show);
  });
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    choose(inAddress(link.hash));
  });
  // Plotly takes the end of any swipe for a tap. Without touches, it gets the browser's own clicks.
  addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  document.body.dataset.ready = "";
})();
