// Draws a view with plotly.js. Everything needed to read the figure is inside it, so a saved one stands alone.

// Plotly's symbol for each of matplotlib's markers, in which the page's data gives a method's look.
const SYMBOLS = {
  o: "circle", s: "square", "^": "triangle-up", D: "diamond", P: "cross", v: "triangle-down", X: "x",
  "<": "triangle-left", h: "hexagon", ">": "triangle-right", p: "pentagon", "*": "star", d: "diamond-tall",
};
const MOST_PANELS = 24, MOST_BARS = 1500, MOST_LABELLED = 12;
const INK = "#222222";
const RING = { mode: "markers", marker: { symbol: "circle-open", size: 15, color: INK } };
const IDEAL = { color: INK, width: 1.2, dash: "dash" };
const LETTER = 7.2, LINE = 16, LEFT = 90, GAP = 18, PANEL_HEIGHT = 230;  // pixels

const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const setting = (dimension, code) => (dimension === method ? "" : `${dimension.title} = `) + dimension.texts[code];
const lineCount = (text) => (text ? text.split("<br>").length : 0);
const mostOf = (items, size) => items.reduce((most, item) => Math.max(most, size(item)), 0);

// Whole, in lines of at most so many pixels. Chinese, Japanese and Korean letters are twice as wide.
function wrapped(text, pixels) {
  const most = Math.max(4, Math.floor(pixels / LETTER / (/[\u2e80-\ud7af]/.test(text) ? 2 : 1)));
  return (text.match(new RegExp(`\\S.{0,${most - 1}}(?=\\s|$)|\\S{${most}}`, "gu")) ?? []).map(escaped).join("<br>");
}

// A panel for each combination of the levels that vary, so that a curve needs only its method as a key.
function panelsOf({ x, panels, rows }) {
  const splitting = [...factors.filter((each) => !isSpace && each !== x && each !== panels), ...(panels ? [panels] : [])]
    .filter((each) => codesIn(rows, each).length > 1);
  const isInEach = (row) => splitting.some((each) => row.code(each) === ABSENT);  // it lacks the parameter
  const common = rows.filter(isInEach), own = rows.filter((row) => !isInEach(row));
  own.sort((a, b) => splitting.reduce((order, each) => order || a.code(each) - b.code(each), 0));
  return [...grouped(own, keyIn(splitting)).values()].map((group) => {
    const fits = (row) => splitting.every((each) => [ABSENT, group[0].code(each)].includes(row.code(each)));
    return { title: splitting.map((each) => setting(each, group[0].code(each))).join(", "), rows: [...group, ...common.filter(fits)] };
  });
}

// The curves of a view, by name. Methods that differ only in a parameter that has a place are one curve.
function curvesOf({ x, panels, rows }) {
  const tuned = [x, panels].find((each) => each?.role === "parameter");
  const nameOf = (row) => (tuned?.methods ?? method.texts)[row.code(method)];
  const byMethod = [...rows].sort((a, b) => a.code(method) - b.code(method));
  return { nameOf, looks: new Map([...grouped(byMethod, nameOf)].map(([name, [row]]) => [name, method.looks[row.code(method)]])) };
}

// Where each level lies, with the methods side by side so that none hides another.
function horizontalAxis({ x, xscale, rows }, names, pixels) {
  const codes = codesIn(rows, x).filter((code) => code !== ABSENT);
  const places = codes.map((code, k) => ({ even: k, linear: x.numbers?.[code], log: Math.log10(x.numbers?.[code]) })[xscale]);
  const span = places.at(-1) - places[0] || 1, nearest = places.slice(1).reduce((least, at, k) => Math.min(least, at - places[k]), span);
  const margin = x.numbers && codes.length > 1 ? Math.max(0.08 * span, 0.3 * nearest) : 0.5;
  const perPixel = (span + 2 * margin) / pixels;
  const step = x === method ? 0 : Math.min((0.6 * nearest) / names.length, 8 * perPixel);
  const slot = nearest / perPixel - 6, longestWord = mostOf(codes, (code) => mostOf(x.texts[code].split(" "), (word) => word.length));
  const isTurned = !x.numbers && longestWord * LETTER > slot;
  const ticks = [];
  for (const [k, code] of codes.entries()) {
    const text = x.numbers ? escaped(x.texts[code]) : wrapped(x.texts[code], isTurned ? (slot > 2 * LINE ? 200 : 600) : slot);
    const size = isTurned ? lineCount(text) * (LINE - 3) : x.numbers ? text.length * LETTER + 6 : 0, last = ticks.at(-1);
    if (!last || (places[k] - last.at) / perPixel >= (size + last.size) / 2) ticks.push({ at: places[k], text, size });
  }
  const isUneven = xscale === "even" && x.numbers && !isEven(codes.map((code) => x.numbers[code]));
  const longestLine = (tick) => mostOf(tick.text.split("<br>"), (line) => line.length);
  return {
    codes,
    at: (code, name) => places[codes.indexOf(code)] + step * (names.indexOf(name) - (names.length - 1) / 2),
    title: x.title + (xscale === "log" ? " (log scale)" : isUneven ? " (levels equally spaced)" : ""),
    height: 8 + mostOf(ticks, (tick) => (isTurned ? longestLine(tick) * LETTER : lineCount(tick.text) * LINE)),
    layout: {
      range: [(places[0] ?? 0) - margin, (places.at(-1) ?? 0) + margin], zeroline: false, showline: true, linecolor: "#999999",
      tickvals: ticks.map((tick) => tick.at), ticktext: ticks.map((tick) => tick.text), tickangle: isTurned ? -90 : 0,
    },
  };
}

const isEven = (numbers) => numbers.every((each, k) => k < 2 || Math.abs((each - numbers[k - 1]) / (numbers[1] - numbers[0]) - 1) < 1e-6);

// Plotly would label both 0.2 and 2 as "2" on a log axis.
function logTicks(rows) {
  const logs = rows.filter((row) => row.value !== null).map((row) => Math.log10(row.value));
  const low = logs.reduce((a, b) => Math.min(a, b), Infinity), high = logs.reduce((a, b) => Math.max(a, b), -Infinity);
  const decades = high - low, digits = decades > 3 ? [1] : decades > 0.7 ? [1, 2, 5] : [];
  if (!digits.length) return { dtick: `L${10 ** Math.floor(Math.log10((10 ** high - 10 ** low || 10 ** high) / 2)) * 2}` };
  const tickvals = [];
  for (let power = Math.floor(low) - 2; power <= high + 2; power += Math.ceil(decades / 7)) {
    tickvals.push(...digits.map((digit) => Number(`${digit}e${power}`)));
  }
  return { tickvals, ticktext: tickvals.map((value) => (value < 1e-4 || value > 1e6 ? value.toExponential() : String(value))) };
}

function describe(row) {
  const lines = [method, ...ranges, ...factors].map((each) => setting(each, row.code(each)));
  return [isSpace && `Scenario ${row.number}`, ...lines, `${row.text} (value ± MCSE)`, row.note].filter(Boolean).map((line) => wrapped(line, 320)).join("<br>");
}

const failedShare = (row) => row.failed / (row.failed + row.reps);

function failedText(row) {
  const percent = 100 * failedShare(row);
  return `${percent < 1 ? "<1" : percent > 99 && percent < 100 ? ">99" : Math.round(percent)}% failed`;
}

// The traces of one panel: a curve for each method, and rings around the values that lack replicates.
function tracesOf(view, rows, axis, { nameOf, looks }) {
  const { x } = view, isDense = view.rows.length > MOST_BARS, traces = [], rings = [];
  for (const [name, curve] of grouped(rows, nameOf)) {
    const { colour, marker } = looks.get(name), isHorizontal = curve[0].code(x) === ABSENT;
    const byCode = new Map(curve.map((row) => [row.code(x), row]));
    const points = axis.codes.map((code) => ({ at: axis.at(code, name), row: isHorizontal ? curve[0] : byCode.get(code) })).filter(({ row }) => row);
    const column = (of) => points.map(({ row }) => of(row));
    const reach = (from, to) => column((row) => (row[from] === null || row[to] === null ? 0 : row[to] - row[from]));
    rings.push(...points.filter(({ row }) => row.failed && row.value !== null));
    traces.push({
      meta: name, mode: x.numbers ? "lines+markers" : "markers",
      x: points.map(({ at }) => at), y: column((row) => row.value), hoverinfo: "text", hovertext: column(describe),
      line: { color: colour, width: 1.2, simplify: false },
      marker: { color: colour, symbol: SYMBOLS[marker], size: isDense || isHorizontal ? 4 : 7 },
      error_y: {
        visible: !isDense, color: colour, width: 0, thickness: 1.2, symmetric: false,
        array: reach("value", "upper"), arrayminus: reach("lower", "value"),
      },
    });
  }
  if (rings.length) {
    traces.push({
      ...RING, mode: rings.length > MOST_LABELLED ? "markers" : "markers+text", hoverinfo: "skip", cliponaxis: false,
      x: rings.map(({ at }) => at), y: rings.map(({ row }) => row.value),
      text: rings.map(({ row }) => escaped(failedText(row))), textposition: "bottom center", textfont: { size: 10 },
    });
  }
  return traces;
}

// What the figure leaves out or holds fixed.
function notesOn(view, allPanels) {
  const { x, rows } = view, empty = rows.filter((row) => row.value === null);
  const fixed = factors.filter((each) => each !== x && codesIn(rows, each).length === 1).map((each) => setting(each, rows[0].code(each)));
  const varying = [...ranges, ...factors].filter((each) => codesIn(rows, each).length > 1);
  const named = (row) => [method, ...varying].map((each) => setting(each, row.code(each))).join(", ") + (row.failed ? ` (${failedText(row)})` : "");
  return [
    fixed.length ? `All values are for ${fixed.join(", ")}.` : "",
    isSpace ? spaceNote(view) : rows.length <= MOST_BARS ? "The bars are 95% Monte Carlo intervals." : "",
    rows.some((row) => row.isNull) ? "Where the null hypothesis holds, the value shown is the type I error." : "",
    empty.length ? `There is no value for ${empty.slice(0, 3).map(named).join("; ")}${empty.length > 3 ? `; and ${empty.length - 3} more` : ""}.` : "",
    allPanels > MOST_PANELS ? `Only the first ${MOST_PANELS} of ${allPanels} panels are drawn.` : "",
  ].join(" ");
}

function draw(view, figure, width = figure.clientWidth) {
  const { quantity, rows, scale } = view, all = panelsOf(view), panels = all.slice(0, MOST_PANELS), curves = curvesOf(view);
  const inner = width - LEFT - 10, names = [...curves.looks.keys()];
  const least = Math.max(200, view.x.numbers ? 0 : 16 * codesIn(rows, view.x).length), most = Math.max(1, Math.min(4, Math.floor(inner / least)));
  const across = view.panels ? codesIn(rows, view.panels).filter((code) => code !== ABSENT).length : 0;
  const columns = across > 1 && across <= most ? across : Math.min(panels.length, panels.length === 4 ? Math.min(2, most) : most);
  const panelWidth = (inner - GAP * (columns - 1)) / columns, axis = isSpace ? rangeAxis(view) : horizontalAxis(view, names, panelWidth);
  const hasNull = rows.some((row) => row.isNull), ideal = hasNull ? quantity.nullTarget : quantity.target;
  const hasIdeal = ideal !== null && (scale === "linear" || ideal > 0);

  const keys = names.map((name) => {
    const { colour, marker } = curves.looks.get(name);
    return { name, mode: view.x.numbers ? "lines+markers" : "markers", line: { color: colour, width: 1.2 }, marker: { color: colour, symbol: SYMBOLS[marker], size: 7 } };
  });
  if (hasIdeal) keys.push({ name: `${hasNull ? "Level of the test" : "Ideal value"}, ${ideal}`, mode: "lines", line: IDEAL });
  if (rows.some((row) => row.failed && row.value !== null)) keys.push({ name: design.failedKey, ...RING });
  const keyWidth = Math.min(width - 20, 55 + LETTER * mostOf(keys, (key) => key.name.length));
  const traces = keys.map((key) => ({ ...key, name: wrapped(key.name, keyWidth - 54), x: [null], y: [null], showlegend: true }));

  // Heights in pixels, from the top down.
  const keyLines = Math.ceil(keys.length / Math.max(1, Math.floor((width - 20) / keyWidth)));
  const legend = 14 + keyLines * (3 + LINE * mostOf(traces, (trace) => lineCount(trace.name)));
  const titles = panels.map((panel) => wrapped(panel.title, panelWidth)), above = 6 + LINE * mostOf(titles, lineCount);
  const xTitle = wrapped(axis.title, inner), notes = wrapped(notesOn(view, all.length), width - 10);
  const count = Math.ceil(panels.length / columns), below = axis.height + 10;
  const plot = Math.max(count > 1 ? PANEL_HEIGHT : 1.5 * PANEL_HEIGHT, legend / count);  // or the legend would scroll
  const body = count * (above + plot + below), height = legend + body + LINE * (lineCount(xTitle) + lineCount(notes)) + 16;
  const words = (text, left, down, more) => ({ text, showarrow: false, xref: "paper", yref: "paper", x: left / width, y: 1 - down / height, xanchor: "center", yanchor: "top", ...more });

  const layout = {
    width, height, margin: { l: 0, r: 0, t: 0, b: 0, autoexpand: false }, hovermode: "closest", dragmode: false,
    font: { family: "Arial, Helvetica, sans-serif", size: 12, color: INK }, showlegend: true, shapes: [],
    legend: { orientation: "h", x: 0, y: 1, yanchor: "top", itemclick: false, itemdoubleclick: false },
    annotations: [
      words(wrapped(quantity.title, body), 2, legend + (body - below) / 2, { textangle: -90, xanchor: "left", yanchor: "middle" }),
      words(xTitle, LEFT + inner / 2, legend + body - 6),
      words(notes, 4, legend + body + LINE * lineCount(xTitle) + 4, { xanchor: "left", align: "left", font: { size: 11, color: "#555555" } }),
    ],
  };
  panels.forEach((panel, k) => {
    const n = k ? k + 1 : "", left = LEFT + (k % columns) * (panelWidth + GAP), top = legend + Math.floor(k / columns) * (above + plot + below) + above;
    traces.push(...(isSpace ? spaceTraces : tracesOf)(view, panel.rows, axis, curves).map((trace) => ({ ...trace, xaxis: `x${n}`, yaxis: `y${n}`, showlegend: false })));
    layout[`xaxis${n}`] = { type: "linear", ...axis.layout, anchor: `y${n}`, domain: [left / width, (left + panelWidth) / width] };
    layout[`yaxis${n}`] = {
      type: scale, anchor: `x${n}`, domain: [1 - (top + plot) / height, 1 - top / height], matches: k ? "y" : undefined,
      zeroline: false, exponentformat: "e", showticklabels: k % columns === 0, ...(scale === "log" ? logTicks(rows) : {}),
    };
    if (titles[k]) layout.annotations.push(words(titles[k], left + panelWidth / 2, top - 2, { yanchor: "bottom", name: "panel" }));
    if (hasIdeal) layout.shapes.push({ type: "line", xref: `x${n} domain`, x0: 0, x1: 1, yref: `y${n}`, y0: ideal, y1: ideal, line: IDEAL });
  });
  return Plotly.newPlot(figure, traces.map((trace) => ({ type: "scatter", ...trace })), layout, { displayModeBar: false });
}
