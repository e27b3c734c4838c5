// The view that the page's address describes. The controls, the figure and the downloads all follow it.
"use strict";

const ABSENT = -1;  // the code of a method that lacks a parameter
const MOST_FIRST_PANELS = 12;

const $ = (id) => document.getElementById(id);
const read = (id) => JSON.parse($(id).textContent);
const design = read("design"), dimensions = design.dimensions, method = dimensions.at(-1);
const factors = dimensions.filter((each) => each.role === "factor");
const ranges = dimensions.filter((each) => each.role === "range"), isSpace = ranges.length > 0;
const filtered = [...factors, method], listed = [...ranges, ...filtered];
const forAxis = isSpace ? ranges : dimensions, forPanels = isSpace ? filtered : dimensions;

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// The rows of one quantity, each with the code of its level in every dimension.
function rowsOf(quantity) {
  const { cell, notes, curves, ...columns } = read(`values-${design.quantities.indexOf(quantity)}`);
  quantity.curves = curves;
  return cell.map((place, k) => {
    const row = { note: notes[k] ?? "", number: design.numbers?.[place], code: (dimension) => dimension.codes[place] };
    row.isNull = row.note.includes(design.nullNote);
    for (const name in columns) row[name] = columns[name][k];
    return row;
  });
}

const codesIn = (rows, dimension) => [...new Set(rows.map((row) => row.code(dimension)))].sort((a, b) => a - b);
const keyIn = (some) => (row) => some.map((each) => row.code(each)).join();

// The axis and the panels that suit the main result.
const FIRST = (() => {
  const quantity = design.quantities[design.main], rows = rowsOf(quantity).filter((row) => row.value !== null);
  if (isSpace) return { quantity, x: ranges[0] };
  const count = (each) => codesIn(rows, each).length;
  const [x = method, ...rest] = factors.filter((each) => count(each) > 1)
    .sort((a, b) => Boolean(b.numbers) - Boolean(a.numbers) || count(b) - count(a));
  const fullness = (each) => grouped(rows, keyIn([x, each])).size / count(each);  // levels of x in a panel
  const [panels] = rest.filter((each) => count(each) <= MOST_FIRST_PANELS).sort((a, b) => fullness(b) - fullness(a));
  return { quantity, x, panels };
})();

const address = () => new URLSearchParams(location.hash.slice(1));

function currentView() {
  const asked = address(), remarks = [];
  const pick = (name, options, keyOf, usual) => {
    const option = options.find((each) => keyOf(each) === asked.get(name));
    if (asked.get(name) && !option) remarks.push(`These results have no ${name} “${asked.get(name)}”, which the address asks for.`);
    return option ?? usual;
  };
  const { outcome } = pick("outcome", design.quantities, (each) => each.outcome, FIRST.quantity);
  const measures = design.quantities.filter((each) => each.outcome === outcome);
  const quantity = pick("measure", measures, (each) => each.measure, measures.includes(FIRST.quantity) ? FIRST.quantity : measures[0]);
  const x = pick("x", forAxis, (each) => each.name, FIRST.x);
  const panels = pick("panels", forPanels, (each) => each.name, asked.has("panels") ? undefined : FIRST.panels);
  const view = { quantity, measures, x, panels: panels === x ? undefined : panels, remarks, all: rowsOf(quantity) };
  chooseRows(view, asked);
  chooseScales(view, asked);
  return view;
}

// Set `ticked`, the codes of each filter's levels, `limits`, those of each narrowed range, and `rows`, those that pass all filters.
function chooseRows(view, asked) {
  view.ticked = new Map(filtered.map((each) => [each, new Set(each.keys.keys())]));
  view.rows = view.all;
  const keep = (dimension, codes) => {
    const ticked = new Set(codes);
    view.ticked.set(dimension, ticked);
    view.rows = view.rows.filter((row) => ticked.has(row.code(dimension)));
  };
  const named = filtered.filter((each) => asked.has(`show.${each.name}`) || asked.getAll("none").includes(each.name));
  for (const dimension of named) {
    const keys = asked.getAll(`show.${dimension.name}`), codes = keys.map((key) => dimension.keys.indexOf(key));
    if (codes.includes(-1)) view.remarks.push(`These results have no ${dimension.name} “${keys[codes.indexOf(-1)]}”, which the address asks for.`);
    keep(dimension, codes.filter((code) => code >= 0));
  }
  view.limits = new Map();
  for (const range of ranges) {
    const given = (end) => (asked.get(`${end}.${range.name}`) ? Number(asked.get(`${end}.${range.name}`)) : NaN);
    const limits = [["from", range.low], ["to", range.high]].map(([end, usual]) => (Number.isFinite(given(end)) ? given(end) : usual));
    if (limits[0] > range.low || limits[1] < range.high) view.limits.set(range, limits);
    view.rows = view.rows.filter((row) => limits[0] <= range.numbers[row.code(range)] && range.numbers[row.code(range)] <= limits[1]);
  }
  if (isSpace) {
    view.rows.sort((a, b) => a.number - b.number || a.code(method) - b.code(method));
    return;
  }
  // Any other factor that has no place keeps as few levels as leave no panel empty, the fullest first.
  const panelOf = keyIn([view.panels, ...named].filter((each) => factors.includes(each) && each !== view.x));
  for (const factor of factors.filter((each) => ![view.x, view.panels, ...named].includes(each))) {
    const valued = (rows) => rows.filter((row) => row.value !== null).length;
    const levels = [...grouped(view.rows, (row) => row.code(factor))].sort(([a, one], [b, other]) => valued(other) - valued(one) || a - b);
    const filled = new Set();
    const adds = ([, rows]) => filled.size < rows.reduce((panels, row) => panels.add(panelOf(row)), filled).size;
    if (levels.length) keep(factor, levels.filter(adds).map(([code]) => code));
  }
  view.rows.sort((a, b) => filtered.reduce((order, each) => order || a.code(each) - b.code(each), 0));
}

// A log scale is refused where it would hide a value.
function chooseScales(view, asked) {
  const { x, rows, remarks } = view;
  view.scale = asked.get("scale") === "log" ? "log" : "linear";
  view.xscale = x.numbers && ["linear", "log"].includes(asked.get("xscale")) ? asked.get("xscale") : "even";
  if (isSpace && view.xscale === "even") view.xscale = x.log ? "log" : "linear";
  const low = rows.find((row) => row.value !== null && row.value <= 0);
  if (view.scale === "log" && low) {
    view.scale = "linear";
    remarks.push(`The vertical scale is linear, because a log scale cannot show the value ${low.text}.`);
  }
  const level = codesIn(rows, x).find((code) => x.numbers?.[code] <= 0);
  if (view.xscale === "log" && level !== undefined) {
    view.xscale = isSpace ? "linear" : "even";
    remarks.push(`The ${isSpace ? "horizontal scale is linear" : "levels are equally spaced"}, because a log scale cannot show ${x.title} = ${x.texts[level]}. Untick it to use one.`);
  }
}
