// Controls and plots for a moving figure. Its own script defines draw(), which reads the controls.
const root = document.currentScript.parentElement;
const INK = "#222222";

function element(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

const [controls, buttons, plots, legend, readout] = ["controls", "buttons", "plots", "legend", "readout"]
  .map((className) => element(root, "div", { className }));
readout.setAttribute("aria-live", "polite");
new ResizeObserver(() => requestAnimationFrame(() => draw())).observe(controls);

const shown = (value, places = 2) => value.toFixed(places).replace(/^-(?=[0.]*$)/, "").replace("-", "−");
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const range = (count) => [...Array(count).keys()];

// The settings live in the page's address, so that Back, a reload and a copied link all show the same.
// `settings` has a way to get and to set each, as text.
const settings = new Map();
const prefix = `${root.id.replace("moving-", "")}.`;

function fromAddress() {
  const asked = new URLSearchParams(location.search);
  for (const [name, { set, start }] of settings) set(asked.get(prefix + name) ?? start);
  draw();
}

function toAddress() {
  const address = new URL(location);
  for (const [name, { get, start }] of settings) {
    if (get() === start) address.searchParams.delete(prefix + name);
    else address.searchParams.set(prefix + name, get());
  }
  if (address.href !== location.href) history.replaceState(history.state, "", address);
}

const remember = (name, get, set) => settings.set(name, { get, set, start: get() });

// A change counts when it is finished. If a touch turns out to be a scroll, what it moved goes back.
let isTouched = false, isScrolled = false;
const finish = () => (isScrolled ? fromAddress() : toAddress());
root.addEventListener("touchstart", () => { [isTouched, isScrolled] = [true, false]; }, { capture: true, passive: true });
root.addEventListener("pointercancel", () => { isScrolled = isTouched; finish(); });
for (const type of ["touchend", "touchcancel"]) {
  root.addEventListener(type, () => setTimeout(() => { finish(); isTouched = isScrolled = false; }));
}
for (const type of ["change", "click", "keyup", "pointerup"]) root.addEventListener(type, () => isTouched || finish());
addEventListener("pageshow", fromAddress);
addEventListener("popstate", fromAddress);
queueMicrotask(fromAddress);  // once the figure's own script has added its controls

// A whole number from 1 to `most`, such as how many samples have been drawn.
function counter(name, most) {
  const count = { value: 1, moveTo(target) { this.value = Math.min(Math.max(Math.round(target) || 1, 1), most); } };
  remember(name, () => String(count.value), (text) => count.moveTo(Number(text)));
  return count;
}

// A slider over some levels. `describe` gives its label.
function slider(name, levels, start, describe) {
  const label = element(controls, "label");
  const words = element(label, "span");
  const input = element(label, "input", { type: "range", name, min: 0, max: levels.length - 1, autocomplete: "off" });
  input.addEventListener("input", () => draw());
  const control = {
    get index() { return Number(input.value); },
    get value() { return levels[this.index]; },
    step(by) { input.value = this.index + by; },
    moveTo(target) {
      const gaps = levels.map((level) => Math.abs(level - target));
      input.value = gaps.indexOf(Math.min(...gaps));
    },
    read() {
      words.textContent = describe(this.value);
      input.setAttribute("aria-valuetext", words.textContent);
      return this.value;
    },
  };
  control.moveTo(start);
  remember(name, () => String(control.value), (text) => control.moveTo(Number.isFinite(Number(text)) ? Number(text) : start));
  return control;
}

function choice(name, title, options) {
  const select = element(element(controls, "label", { textContent: title }), "select", { name, autocomplete: "off" });
  for (const [value, text] of Object.entries(options)) element(select, "option", { value, text });
  select.addEventListener("change", () => draw());
  remember(name, () => select.value, (text) => { select.selectedIndex = Math.max(Object.keys(options).indexOf(text), 0); });
  return select;
}

function button(textContent, action) {
  element(buttons, "button", { type: "button", textContent, onclick: () => { action(); draw(); } });
}

function keys(entries) {
  legend.replaceChildren();
  for (const [text, colour] of entries) {
    const entry = element(legend, "span");
    element(entry, "i").style.background = colour;
    entry.append(text);
  }
}

function ticksOf([low, high], most) {
  const rough = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= rough);
  const first = Math.ceil(low / step);
  const values = range(Math.floor(high / step + 1e-9) - first + 1).map((k) => (first + k) * step);
  return values.map((value) => [value, String(+value.toPrecision(6)).replace("-", "−")]);
}

class Plot {
  constructor(description, grow = 1) {
    this.box = element(plots, "div");
    this.box.style.flexGrow = grow;
    this.svg = this.add(this.box, "svg", { role: "img", "aria-label": description });
  }

  add(parent, tag, attributes, text = "") {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
    return parent.appendChild(node);
  }

  // Start again with empty axes, at the width that the page now gives them.
  frame({ title, x, y, xTitle, xTicks, yTicks, isSquare, left = 38 }) {
    const width = Math.max(this.box.clientWidth, 200) - left - 8;
    const height = isSquare ? (width * (y[1] - y[0])) / (x[1] - x[0]) : 180;
    const top = 24;
    this.X = (value) => ((value - x[0]) / (x[1] - x[0])) * width;
    this.Y = (value) => ((y[1] - value) / (y[1] - y[0])) * height;
    this.place = (event) => {
      const corner = this.svg.getBoundingClientRect();
      const across = (event.clientX - corner.left - left) / width;
      const down = (event.clientY - corner.top - top) / height;
      return [x[0] + across * (x[1] - x[0]), y[1] - down * (y[1] - y[0])];
    };
    this.svg.replaceChildren();
    this.svg.setAttribute("height", height + top + 38);
    const axes = this.add(this.svg, "g", { transform: `translate(${left} ${top})`, fill: INK });
    const words = (text, x, y, anchor = "middle") => this.add(axes, "text", { x, y, "text-anchor": anchor }, text);
    words(title, (width - left) / 2, -9).style.fontWeight = 600;
    words(xTitle, width / 2, height + 32);
    for (const [at, text] of xTicks ?? ticksOf(x, Math.min(7, width / 36))) words(text, this.X(at), height + 15);
    for (const [at, text] of yTicks ?? ticksOf(y, 5)) words(text, -5, this.Y(at) + 4, "end");
    this.add(axes, "rect", { width, height, fill: "none", stroke: "#BBBBBB" });
    this.layer = this.add(axes, "svg", { width, height }); // which clips what is drawn in it
    this.layer.style.width = `${width}px`;
  }

  line(xs, ys, stroke, style = {}) {
    const points = xs.map((x, k) => `${this.X(x).toFixed(1)},${this.Y(ys[k]).toFixed(1)}`).join(" ");
    return this.add(this.layer, "polyline", { points, stroke, fill: "none", "stroke-width": 1.5, ...style });
  }

  area(xs, ys, fill, opacity = 0.6) {
    this.line([xs[0], ...xs, xs.at(-1)], [0, ...ys, 0], "none", { fill, opacity });
  }

  dot(x, y, r, fill, style = {}) {
    return this.add(this.layer, "circle", { cx: this.X(x), cy: this.Y(y), r, fill, ...style });
  }

  // Call back with the place of a finger or mouse, while it is down. A finger that moves up or down
  // scrolls the page instead, unless it starts at a place that `isHandle`.
  onDrag(action, isHandle = () => false) {
    Object.assign(this.svg.style, { touchAction: "pan-y pinch-zoom", cursor: "crosshair" });
    const follow = (event) => { action(...this.place(event)); draw(); };
    const grab = (event) => isHandle(...this.place(event.touches[0])) && event.preventDefault();
    this.svg.addEventListener("touchstart", grab, { passive: false });
    this.svg.onpointerdown = (event) => {
      this.svg.setPointerCapture(event.pointerId);
      if (event.pointerType !== "touch") follow(event);
    };
    this.svg.onpointermove = this.svg.onpointerup = (event) => this.svg.hasPointerCapture(event.pointerId) && follow(event);
  }
}
