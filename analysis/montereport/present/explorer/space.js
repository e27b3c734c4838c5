// What the figure of a space has in place of levels and bars: a point for each scenario, and smooth curves.

function rangeAxis({ x, xscale, rows }) {
  const ticks = xscale === "log" ? logTicks(rows.map((row) => ({ value: x.numbers[row.code(x)] }))) : {};
  return {
    title: x.title + (xscale === "log" ? " (log scale)" : ""), height: 8 + LINE,
    layout: { type: xscale, zeroline: false, showline: true, linecolor: "#999999", tickangle: 0, ...ticks },
  };
}

// The page computes no curve. It has one for all of a method's scenarios, and for those at any one level.
function curveOf({ quantity, x }, rows) {
  const has = ([name, key]) => factors.some((each) => each.name === name && rows.every((row) => each.keys[row.code(each)] === key));
  const key = method.keys[rows[0].code(method)];
  return quantity.curves.find((curve) => curve.method === key && curve.x === x.name && curve.count === rows.length && (!curve.only || has(curve.only)));
}

function spaceTraces(view, rows, axis, { nameOf, looks }) {
  const at = (row) => view.x.numbers[row.code(view.x)], points = [], curves = [];
  for (const [name, own] of grouped(rows, nameOf)) {
    const { colour, marker } = looks.get(name), curve = curveOf(view, own);
    points.push({
      meta: name, mode: "markers", x: own.map(at), y: own.map((row) => row.value), hoverinfo: "text", hovertext: own.map(describe),
      marker: { color: colour, symbol: SYMBOLS[marker], size: 5, opacity: curve ? 0.35 : 0.8 },
    });
    if (!curve) continue;
    const line = { mode: "lines", hoverinfo: "skip", x: curve.level };
    curves.push(
      { ...line, y: curve.lower, line: { width: 0 } },
      { ...line, y: curve.upper, line: { width: 0 }, fill: "tonexty", fillcolor: `${colour}40` },
      { ...line, meta: `${name}, curve`, y: curve.value, line: { color: colour, width: 2 } },
    );
  }
  const failed = rows.filter((row) => row.failed && row.value !== null);
  const rings = { ...RING, marker: { ...RING.marker, size: 8 }, hoverinfo: "skip", x: failed.map(at), y: failed.map((row) => row.value) };
  return [...points, ...(failed.length ? [rings] : []), ...curves];
}

function spaceNote(view) {
  const groups = panelsOf(view).flatMap((panel) => [...grouped(panel.rows, (row) => row.code(method)).values()]);
  const drawn = groups.filter((rows) => curveOf(view, rows)).length;
  return [
    "Each point is one scenario.",
    drawn ? "The curves are averages over the other factors, with 95% intervals." : "",
    drawn < groups.length ? "This page has no curve for some of these points, and the Python below draws one if they are enough." : "",
  ].join(" ");
}
