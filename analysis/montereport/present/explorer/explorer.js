// Picks and draws rows of the summary. Every number, and its rounding, comes from the page's data.
"use strict";

// Plotly's symbol for each of matplotlib's markers, in which the page's data gives a method's look.
const SYMBOLS = {
  o: "circle", s: "square", "^": "triangle-up", D: "diamond", P: "cross", v: "triangle-down", X: "x",
  "<": "triangle-left", h: "hexagon", ">": "triangle-right", p: "pentagon", "*": "star", d: "diamond-tall",
};
const FILLS = ["", "-open", "-dot", "-open-dot"];  // one for each of the dashes
const DASHES = ["solid", "dash", "dot", "dashdot"];
const MOST_PANELS = 24, MOST_BARS = 1500, MOST_LISTED = 200, ABSENT = -1;

const $ = (id) => document.getElementById(id);
const read = (id) => JSON.parse($(id).textContent);
const design = read("design"), dimensions = design.dimensions, method = dimensions.at(-1);
const factors = dimensions.filter((each) => each.role === "factor");
const filtered = [...factors, method];
let values;  // of the chosen quantity, as columns
let shown = [];  // the places in `values` of the rows that pass the filters

const quantity = () => design.quantities[$("measure").value];
const chosen = (id) => dimensions[$(id).value];
const unplaced = () => factors.filter((each) => each !== chosen("x") && each !== chosen("panels"));
const ticked = (boxes) => boxes.filter((box) => box.checked);
const cut = (text, most) => (text.length > most ? `${text.slice(0, most / 2)}…${text.slice(1 - most / 2)}` : text);
const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const code = (dimension, row) => dimension.codes[values.cell[row]];

function element(tag, text = "", ...children) {
  const node = document.createElement(tag);
  node.append(text, ...children);
  return node;
}

function fill(id, options, value) {
  $(id).replaceChildren(...options.map(([key, text]) => new Option(text, key)));
  if (options.some(([key]) => String(key) === String(value))) $(id).value = value;
}

function offerMeasures(wanted) {
  const offered = [...design.quantities.entries()].filter(([, each]) => each.outcome === $("outcome").value);
  const same = offered.find(([, each]) => each.measure === wanted);
  fill("measure", offered.map(([k, each]) => [k, each.measureText]), same?.[0]);
}

// A factor with no place in the figure starts at one level, since its curves would look alike.
function offerFilters() {
  for (const dimension of filtered) {
    const isPlaced = !unplaced().includes(dimension);
    dimension.boxes = dimension.texts.map((_, k) => Object.assign(
      element("input"), { type: "checkbox", checked: isPlaced || k === 0 }));
    const all = Object.assign(element("button", "all or none"), { type: "button" });
    all.onclick = () => {
      const wanted = !dimension.boxes.every((box) => box.checked);
      dimension.boxes.forEach((box) => { box.checked = wanted; });
      update();
    };
    const labels = dimension.boxes.map((box, k) => element("label", box, ` ${dimension.texts[k]}`));
    const set = element("fieldset", element("legend", dimension.title, all), element("div", ...labels));
    set.dataset.name = dimension.name;
    $("filters").append(set);
  }
}

function grouped(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  }
  return groups;
}

function panelsOf() {
  const by = chosen("panels");
  if (!by || by === chosen("x")) return [["", shown]];
  const groups = grouped(shown, (row) => code(by, row)), common = groups.get(ABSENT) ?? [];
  if (groups.size > 1) groups.delete(ABSENT);  // a method that lacks the parameter is in each
  return [...groups].sort(([a], [b]) => a - b).map(([k, rows]) => (k === ABSENT ? ["", rows]
    : [(by === method ? "" : `${by.title} = `) + by.texts[k], [...rows, ...common]]));
}

// One trace for each method. A factor with no place in the figure gives it a curve for each level.
function tracesOf(rows, places, axes, legend) {
  const x = chosen("x");
  const tuned = [x, chosen("panels")].find((each) => each?.role === "parameter");
  const methodOf = (row) => (tuned?.methods ?? method.texts)[code(method, row)];
  const several = unplaced().filter((each) => ticked(each.boxes).length > 1);
  const settingOf = (row) => several.map((each) => `${each.title} = ${each.texts[code(each, row)]}`).join(", ");
  const settings = [...new Set(shown.map(settingOf))], hasDashes = several.length && settings.length <= DASHES.length;
  const nameOf = (row) => methodOf(row) + (hasDashes ? `, ${settingOf(row)}` : "");
  const others = dimensions.filter((each) => each !== x && (each.role === "factor" || x.role === "parameter") && each !== method);
  return [...grouped(rows, nameOf)].map(([name, group]) => {
    const isNew = !legend.has(name);
    if (isNew) legend.set(name, code(method, shown.find((row) => methodOf(row) === methodOf(group[0]))));
    const dash = hasDashes ? settings.indexOf(settingOf(group[0])) : 0;
    const { colour, marker } = method.looks[legend.get(name)], points = [];
    for (const curve of grouped(group, (row) => others.map((each) => code(each, row)).join()).values()) {
      const along = curve.flatMap((row) => (code(x, row) === ABSENT
        ? places.map((_, at) => [at, row]) : [[code(x, row), row]]));
      points.push(...along.sort(([a], [b]) => a - b), null);
    }
    const column = (of) => points.map((point) => point && of(point[1], point[0]));
    const reach = (from, to) => column((row) => (from[row] === null || to[row] === null ? 0 : to[row] - from[row]));
    const isHorizontal = group.every((row) => code(x, row) === ABSENT);
    return {
      ...axes, type: "scatter", name: escaped(cut(name, Math.floor($("figure").clientWidth / 7) - 18)), legendgroup: name, showlegend: isNew,
      mode: isHorizontal ? "lines" : x.numbers ? "lines+markers" : "markers",
      x: column((_, at) => places[at]), y: column((row) => values.value[row]),
      hoverinfo: "text", hovertext: column((row) => describe(row)),
      line: { color: colour, width: 1.2, simplify: false, dash: DASHES[dash] },
      marker: { color: colour, symbol: SYMBOLS[marker] + FILLS[dash], size: shown.length > MOST_BARS ? 4 : 7 },
      error_y: {
        visible: shown.length <= MOST_BARS, color: colour, width: 0, thickness: 1.2, symmetric: false,
        array: reach(values.value, values.upper), arrayminus: reach(values.lower, values.value),
      },
    };
  });
}

function describe(row) {
  const levels = factors.map((each) => `${each.title} = ${each.texts[code(each, row)]}`);
  const lines = [method.texts[code(method, row)], ...levels, `${values.text[row]} (value ± MCSE)`];
  return [...lines, values.notes[row]].filter(Boolean).map((line) => wrapped(line, 45)).join("<br>");
}

function wrapped(text, width) {
  return (text.match(new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S{${width}}`, "gu")) ?? []).map(escaped).join("<br>");
}

function draw() {
  const x = chosen("x"), all = panelsOf(), panels = all.slice(0, MOST_PANELS), { title, target } = quantity();
  const width = $("figure").clientWidth, columns = Math.max(1, Math.min(panels.length, 4, Math.floor(width / 260)));
  const rows = Math.ceil(panels.length / columns), rowHeight = rows > 1 ? 260 : 380;
  const isToScale = x.numbers && $("xscale").value !== "even";
  const places = isToScale ? x.numbers : x.texts.map((_, k) => k);
  const step = Math.ceil(places.length / Math.max(2, width / columns / (x.numbers ? 50 : 22)));
  const ticks = places.map((_, k) => k).filter((k) => k % step === 0);
  const legend = new Map(), traces = [];  // each name in the legend, with the code of its method
  const layout = {
    width, height: 110 + rows * rowHeight, margin: { l: 60, r: 10, t: 60, b: 50 }, hovermode: "closest",
    grid: { rows, columns, pattern: "independent", xgap: 0.12, ygap: 0.32 }, showlegend: true,
    legend: { orientation: "h", yref: "container", y: 1, yanchor: "top", itemclick: false, itemdoubleclick: false },
    font: { family: "system-ui, sans-serif", size: 12 }, annotations: [], shapes: [], dragmode: false,
  };
  panels.forEach(([name, panelRows], k) => {
    const n = k ? k + 1 : "", axes = { xaxis: `x${n}`, yaxis: `y${n}` };
    traces.push(...tracesOf(panelRows, places, axes, legend));
    layout[`xaxis${n}`] = {
      type: isToScale ? $("xscale").value : "linear", zeroline: false, automargin: true, matches: k ? "x" : undefined,
      tickvals: ticks.map((at) => places[at]), ticktext: ticks.map((at) => wrapped(cut(x.texts[at], 30), 16)),
      title: { text: k + columns >= panels.length ? escaped(cut(x.title, 36)) : "", standoff: 6 },
    };
    layout[`yaxis${n}`] = {
      type: $("scale").value, zeroline: false, automargin: true, matches: k ? "y" : undefined, exponentformat: "e",
      showticklabels: k % columns === 0, title: { text: k % columns ? "" : wrapped(cut(title, 60), 32), standoff: 6 },
    };
    layout.annotations.push({
      text: wrapped(cut(name, Math.floor(width / columns / 5)), Math.floor(width / columns / 9)), showarrow: false,
      xref: `x${n} domain`, yref: `y${n} domain`, x: 0.5, y: 1, yanchor: "bottom",
    });
    if (target !== null && ($("scale").value === "linear" || target > 0)) {
      layout.shapes.push({
        type: "line", xref: `x${n} domain`, x0: 0, x1: 1, yref: `y${n}`, y0: target, y1: target,
        line: { color: "#888", width: 1, dash: "dash" }, layer: "below",
      });
    }
  });
  const letters = [...legend.keys()].map((name) => name.length);
  const lines = Math.ceil(legend.size / Math.max(1, Math.floor((width - 70) / (50 + 7 * Math.max(0, ...letters)))));
  layout.margin.t += 29 * (lines - 1);
  layout.height += 29 * (lines - 1);
  const footer = wrapped([  // in the figure, so that a saved one has it
    ...unplaced().map(({ title: name, boxes, texts }) => (ticked(boxes).length === 1
      ? `All values are for ${name} = ${texts[boxes.findIndex((box) => box.checked)]}.` : `Each level of ${name} has its own curve.`)),
    shown.some((row) => values.notes[row]?.includes(design.nullNote)) ? "Where the null hypothesis holds, the value shown is the type I error." : "",
  ].join(" "), Math.floor(width / 7));
  const below = footer ? 16 * footer.split("<br>").length + 8 : 0;
  layout.title = { text: footer, font: { size: 12 }, x: 0.01, y: 0, yanchor: "bottom", pad: { b: below - 14 }, automargin: false };
  layout.margin.b += below;
  layout.height += below;
  Plotly.newPlot($("figure"), traces, layout, { displayModeBar: false });
  const isCut = $("scale").value === "log" && shown.some((row) => values.value[row] <= 0);
  $("caption").textContent = [
    quantity().definition,
    shown.length <= MOST_BARS ? "The bars are 95% Monte Carlo intervals, which show the error of the simulation."
      : "Tick fewer levels or methods to see the interval of each value.",
    layout.shapes.length ? `The dashed line marks the target of ${target}.` : "",
    all.length > MOST_PANELS ? `Only the first ${MOST_PANELS} of ${all.length} panels are drawn.` : "",
    isCut ? "The log scale hides values of 0 or less." : "",
  ].join(" ");
}

function list() {
  const titles = [...filtered.map((each) => each.title), "Value ± MCSE", "Replicates", "Note"];
  $("numbers").tHead.replaceChildren(element("tr", ...titles.map((title) => element("th", title))));
  $("numbers").tBodies[0].replaceChildren(...shown.slice(0, MOST_LISTED).map((row) => {
    const levels = filtered.map((each) => each.texts[code(each, row)]);
    const cells = [...levels, values.text[row], String(values.reps[row]), values.notes[row] ?? ""].map((text) => element("td", text));
    cells.forEach((cell, k) => { cell.dataset.title = titles[k]; });
    cells[levels.length].className = "value";
    return element("tr", ...cells);
  }));
  $("status").textContent = `${shown.length.toLocaleString("en")} of ${values.cell.length.toLocaleString("en")} values are shown.`
    + (shown.length > MOST_LISTED ? ` The first ${MOST_LISTED} are listed here, and the CSV file has them all.` : "");
}

function update() {
  values = read(`values-${$("measure").value}`);
  const { cell } = values, allowed = filtered.map((each) => each.boxes.map((box) => box.checked));
  shown = [...cell.keys()].filter((row) => filtered.every((each, k) => allowed[k][each.codes[cell[row]]]));
  shown.sort((a, b) => filtered.reduce((order, each) => order || code(each, a) - code(each, b), 0));
  $("xscale").disabled = !chosen("x").numbers;
  Plotly.purge($("figure"));
  $("caption").textContent = "";
  if (shown.length) draw();
  list();
}

function csv() {
  // A spreadsheet would run text that starts like a formula.
  const quoted = (text) => `"${(/^\s*[=+\-@]/.test(text) && Number.isNaN(Number(text)) ? `'${text}` : text).replaceAll('"', '""')}"`;
  const level = (each, k) => each.numbers?.[k] ?? quoted(each.texts[k]);
  const numbers = ["value", "mcse", "lower", "upper", "reps"];
  const header = [...filtered.map((each) => quoted(each.name)), "outcome", "measure", ...numbers.slice(0, 4), "n_reps"];
  const reference = quantity().reference ? [quoted(quantity().reference)] : [];
  if (reference.length) header.push("reference_method");
  const lines = shown.map((row) => [...filtered.map((each) => level(each, code(each, row))),
    quoted(quantity().outcome), quoted(quantity().measure), ...numbers.map((name) => values[name][row]), ...reference]);
  const file = new Blob([[header, ...lines].map((line) => `${line.join()}\r\n`).join("")], { type: "text/csv" });
  Object.assign(element("a"), { href: URL.createObjectURL(file), download: `${design.name}.csv` }).click();
}

function start() {
  const main = design.quantities[design.main], places = [...dimensions.entries()].map(([k, each]) => [k, each.title]);
  fill("outcome", [...new Map(design.quantities.map((each) => [each.outcome, each.outcomeText]))], main.outcome);
  offerMeasures(main.measure);
  const byLevels = (a, b) => Boolean(b.numbers) - Boolean(a.numbers) || b.texts.length - a.texts.length;
  const [x = method, ...rest] = [...factors].sort(byLevels);
  fill("x", places, dimensions.indexOf(x));
  fill("panels", [["", "none"], ...places], dimensions.indexOf(rest.find((each) => each.texts.length <= 12)));
  offerFilters();
  let measure = main.measure;
  $("controls").onchange = ({ target }) => {
    if (target.id === "outcome") offerMeasures(measure);
    const boxes = ["x", "panels"].includes(target.id) && chosen(target.id)?.boxes;
    if (boxes && ticked(boxes).length === 1) boxes.forEach((box) => { box.checked = true; });
    for (const factor of ["x", "panels"].includes(target.id) ? unplaced() : []) {
      ticked(factor.boxes).slice(1).forEach((box) => { box.checked = false; });
    }
    measure = quantity().measure;
    update();
  };
  $("csv").onclick = csv;
  for (const format of ["svg", "png"]) {
    $(format).onclick = () => Plotly.downloadImage($("figure"), { format, filename: design.name, scale: format === "png" ? 3 : 1 });
  }
  let width = innerWidth;
  onresize = () => { if (width !== (width = innerWidth)) update(); };
  update();
}

start();
