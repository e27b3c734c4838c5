// The controls, the list of values and the downloads. Every number, and its rounding, comes from the page's data.

const MOST_LISTED = 200;
const SAVED_WIDTH = 760;  // pixels, whatever the window
let view;

function element(tag, text = "", ...children) {
  const node = document.createElement(tag);
  node.append(text, ...children);
  return node;
}

// A control only ever changes the address.
function go(change) {
  const asked = address();
  change(asked);
  history.pushState(null, "", `#${asked}`);
  update();
}

function tick(asked, dimension, codes) {
  const none = asked.getAll("none").filter((name) => name !== dimension.name);
  if (codes?.length === 0) none.push(dimension.name);
  asked.delete("none");
  asked.delete(`show.${dimension.name}`);
  for (const name of none) asked.append("none", name);
  for (const code of codes ?? []) asked.append(`show.${dimension.name}`, dimension.keys[code]);
}

function choose({ id, value }) {
  go((asked) => {
    asked.set(id, value);
    if (id === "outcome") {
      const keeps = design.quantities.some((each) => each.outcome === value && each.measure === view.quantity.measure);
      if (keeps) asked.set("measure", view.quantity.measure);
      else asked.delete("measure");
    }
    if (id === "x" || id === "panels") {  // a factor that gains or loses a place starts afresh
      for (const factor of factors.filter((each) => each === view[id] || each.name === value)) tick(asked, factor);
    }
  });
}

function addFilter(dimension) {
  const boxes = dimension.texts.map(() => Object.assign(element("input"), { type: "checkbox" }));
  const all = Object.assign(element("button", "all or none"), { type: "button" });
  all.onclick = () => go((asked) => tick(asked, dimension, view.ticked.get(dimension).size < boxes.length ? [...boxes.keys()] : []));
  const labels = boxes.map((box, k) => element("label", box, ` ${dimension.texts[k]}`));
  const set = element("fieldset", element("legend", dimension.title, all), element("div", ...labels));
  set.dataset.name = dimension.name;
  set.onchange = () => go((asked) => tick(asked, dimension, [...boxes.keys()].filter((k) => boxes[k].checked)));
  $("filters").append(set);
  dimension.boxes = boxes;
}

function addLimits(range) {
  range.inputs = ["from", "to"].map((end) => {
    const input = Object.assign(element("input"), { type: "number", step: "any" });
    input.onchange = () => go((asked) => asked.set(`${end}.${range.name}`, input.value));
    return input;
  });
  const set = element("fieldset", element("legend", range.title), element("label", "from ", range.inputs[0]), element("label", "to ", range.inputs[1]));
  set.dataset.name = range.name;
  $("filters").append(set);
}

function showControls() {
  const offer = (id, options, value) => {
    $(id).replaceChildren(...options.map(([key, text]) => new Option(text, key)));
    $(id).value = value;
  };
  const places = (some) => some.map((each) => [each.name, each.title]);
  offer("outcome", [...new Map(design.quantities.map((each) => [each.outcome, each.outcomeText]))], view.quantity.outcome);
  offer("measure", view.measures.map((each) => [each.measure, each.measureText]), view.quantity.measure);
  offer("x", places(forAxis), view.x.name);
  offer("panels", [["", "none"], ...places(forPanels).filter(([name]) => name !== view.x.name)], view.panels?.name ?? "");
  $("scale").value = view.scale;
  $("xscale").value = view.xscale;
  $("xscale").disabled = !view.x.numbers;
  $("xscale").options[0].hidden = isSpace;
  for (const each of ranges) each.inputs.forEach((input, k) => { input.value = (view.limits.get(each) ?? [each.low, each.high])[k]; });
  for (const each of filtered) each.boxes.forEach((box, k) => { box.checked = view.ticked.get(each).has(k); });
}

function list() {
  const titles = [...(isSpace ? ["Scenario"] : []), ...listed.map((each) => each.title), "Value ± MCSE", "Replicates", "Failed", "Note"], { rows, all } = view;
  $("numbers").tHead.replaceChildren(element("tr", ...titles.map((title) => element("th", title))));
  $("numbers").tBodies[0].replaceChildren(...rows.slice(0, MOST_LISTED).map((row) => {
    const levels = [...(isSpace ? [String(row.number)] : []), ...listed.map((each) => each.texts[row.code(each)])];
    const cells = [...levels, row.text, String(row.reps), String(row.failed), row.note].map((text) => element("td", text));
    cells.forEach((cell, k) => { cell.dataset.title = titles[k]; });
    cells[levels.length].className = "value";
    return element("tr", ...cells);
  }));
  $("status").textContent = `${rows.length.toLocaleString("en")} of ${all.length.toLocaleString("en")} values are shown.`
    + (rows.length > MOST_LISTED ? ` The first ${MOST_LISTED} are listed here, and the CSV file has them all.` : "");
}

// The Python that draws the view.
function call() {
  const { quantity, x, panels, scale, xscale, ticked } = view;
  const limited = filtered.filter((each) => ticked.get(each).size < each.keys.length);
  const argument = (each, value) => (each.isKeyword ? `${each.name}=${value}` : `**{${each.python}: ${value}}`);
  const limits = limited.map((each) => {
    const levels = [...ticked.get(each)].sort((a, b) => a - b).map((code) => each.pythons[code]);
    return argument(each, levels.length > 1 ? `[${levels.join(", ")}]` : levels[0]);
  });
  for (const [range, ends] of view.limits) limits.push(argument(range, `(${ends.join(", ")})`));
  const options = [quantity.python, 'kind="line"', `x=${x.python}`, panels && `col=${panels.python}`, `scale="${scale}"`, xscale !== "even" && `xscale="${xscale}"`];
  const source = limits.length ? `results.where(${limits.join(", ")})` : "results";
  const differs = quantity.measure === "share_best" && limited.includes(method);
  return `import montestudy\n\nresults = montestudy.load("${design.name}")\n${source}.plot(${options.filter(Boolean).join(", ")})${differs ? "\n# Unlike this page, it finds the best among the chosen methods only." : ""}`;
}

function update() {
  view = currentView();
  const { quantity, rows, remarks } = view, hasValues = rows.some((row) => row.value !== null);
  showControls();
  Plotly.purge($("figure"));
  if (hasValues) draw(view, $("figure"));
  else remarks.push("There is no value for this choice of levels and methods.");
  if (rows.length > MOST_BARS && !isSpace) remarks.push("Tick fewer levels or methods to see the interval of each value.");
  $("problems").textContent = remarks.join(" ");
  $("caption").textContent = quantity.definition;
  $("saving").hidden = !hasValues;
  $("call").textContent = hasValues ? call() : "";
  list();
}

const fileName = () => `${design.name}-${view.quantity.measure}`;

function csv() {
  // A spreadsheet would run text that starts like a formula.
  const quoted = (text) => `"${(/^\s*[=+\-@]/.test(text) && Number.isNaN(Number(text)) ? `'${text}` : text).replaceAll('"', '""')}"`;
  const level = (each, k) => each.numbers?.[k] ?? quoted(each.texts[k]);
  const { outcome, measure, nullMeasure, reference } = view.quantity;
  const header = [...listed.map((each) => quoted(each.name)), "outcome,measure,value,mcse,lower,upper,n_reps,n_failed,note"];
  const lines = view.rows.map((row) => [
    ...listed.map((each) => level(each, row.code(each))), quoted(outcome), quoted(row.isNull ? nullMeasure : measure),
    row.value, row.mcse, row.lower, row.upper, row.reps, row.failed, quoted(row.note),
  ]);
  if (reference) {
    header.push("reference_method");
    for (const line of lines) line.push(quoted(reference));
  }
  const mark = "\ufeff";  // without which Excel misreads Greek letters
  const file = new Blob([mark, [header, ...lines].map((line) => `${line.join()}\r\n`).join("")], { type: "text/csv" });
  Object.assign(element("a"), { href: URL.createObjectURL(file), download: `${fileName()}.csv` }).click();
}

async function picture(format) {
  const drawn = await draw(view, element("div"), SAVED_WIDTH), { width, height } = drawn.layout;
  await Plotly.downloadImage(drawn, { format, filename: fileName(), scale: format === "png" ? 3 : 1, width, height });
  Plotly.purge(drawn);
}

ranges.forEach(addLimits);
filtered.forEach(addFilter);
$("choices").onchange = ({ target }) => choose(target);
$("csv").onclick = csv;
for (const format of ["svg", "png"]) $(format).onclick = () => picture(format);
$("skip").onclick = () => $("result").focus();
let pageWidth = innerWidth;
onresize = () => { if (pageWidth !== (pageWidth = innerWidth)) update(); };
onpopstate = update;
onpageshow = ({ persisted }) => persisted && update();
update();
