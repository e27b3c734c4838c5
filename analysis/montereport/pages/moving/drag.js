const across = slider("x1", data.across, 8, (x) => `Outlier's x₁ = ${shown(x, 1)}`);
const up = slider("x2", data.up, 2, (x) => `Outlier's x₂ = ${shown(x, 1)}`);
const plane = new Plot("The plane. Drag the outlier, or move it with the arrow keys", 12);
const bars = new Plot("The risk of each method");
const methods = Object.keys(data.rules);
const isOnOutlier = (x1, x2) => Math.hypot(plane.X(x1) - plane.X(across.value), plane.Y(x2) - plane.Y(up.value)) < 24;
plane.onDrag((x1, x2) => { across.moveTo(x1); up.moveTo(x2); }, isOnOutlier);
plane.svg.setAttribute("tabindex", 0);
plane.svg.setAttribute("role", "application");
plane.svg.addEventListener("keydown", (event) => {
  const move = { ArrowLeft: [across, -1], ArrowRight: [across, 1], ArrowDown: [up, -1], ArrowUp: [up, 1] }[event.key];
  if (!move) return;
  event.preventDefault();
  move[0].step(move[1]);
  draw();
});
keys([...methods.map((method) => [data.labels[method], colours[method]]), ["Bayes rule", INK]]);

// The line on which the score is 0, with a whisker on the side that predicts +1.
function boundary([intercept, w1, w2], colour, width) {
  const length = Math.hypot(w1, w2);
  if (!length) return;
  const [u1, u2, offset] = [w1 / length, w2 / length, -intercept / length];
  const at = (along, out) => [(offset + out) * u1 - along * u2, (offset + out) * u2 + along * u1];
  for (const [from, to] of [[at(-40, 0), at(40, 0)], [at(-width, 0), at(-width, 1)]]) {
    plane.line([from[0], to[0]], [from[1], to[1]], colour, { "stroke-width": width });
  }
}

function draw() {
  const [x1, x2] = [across.read(), up.read()];
  const rules = methods.map((method) => data.rules[method][up.index * data.across.length + across.index]);
  plane.frame({ title: "The plane of x₁ and x₂", x: [-13, 13], y: [-8, 8], xTitle: "x₁", isSquare: true, left: 24 });
  plane.line([0, 0], [-8, 8], INK, { "stroke-width": 1 });
  methods.forEach((method, k) => boundary(rules[k], colours[method], 5 - k));
  for (const [a, b, y] of data.points) {
    if (y > 0) plane.dot(a, b, 3.5, colours.plus, { stroke: "#6B5E00" });
    else for (const s of [0.17, -0.17]) plane.line([a - 0.17, a + 0.17], [b - s, b + s], colours.minus);
  }
  plane.dot(x1, x2, 9, colours.plus, { stroke: INK, "stroke-width": 2.5, class: "outlier" });
  const yTicks = methods.map((method, k) => [-k, data.labels[method]]);
  bars.frame({ title: "Risk on clean data", x: [0, 0.65], y: [-3.6, 0.6], xTitle: "Error rate", yTicks, left: 100 });
  methods.forEach((method, k) => bars.line([0, rules[k][3]], [-k, -k], colours[method], { "stroke-width": 22 }));
  bars.line([data.bayesLoss, data.bayesLoss], [-4, 1], INK);
  const risks = methods.map((method, k) => `${data.labels[method]} ${shown(rules[k][3], 3)}`);
  readout.textContent = `Risks: ${risks.join(", ")}. The Bayes loss is ${shown(data.bayesLoss, 3)}.`;
}
