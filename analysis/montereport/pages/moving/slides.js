const UNITS = { knn: "Neighbours", least_squares: "Degree" };
const PARTS = {
  squared_bias: ["Squared bias", colours.squared_bias],
  variance: ["Variance", colours.variance],
  train_loss: ["Training loss", "#9A9A9A"],
  test_loss: ["Risk", INK],
};
const method = choice("method", "Learner", { knn: "Nearest neighbours", least_squares: "Polynomial" });
const size = slider("n", Object.keys(data).map(Number), 50, (n) => `Sample size n = ${n}`);
const steps = () => data[size.read()].methods[method.value];
const step = slider("flexibility", range(6), 2, (k) => `Flexibility. ${UNITS[method.value]}: ${steps()[k].setting}`);
const MOST = data[50].samples.length;
const fitted = counter("samples", MOST);
button("Fit another sample", () => fitted.moveTo(fitted.value + 1));
button(`Fit all ${MOST}`, () => fitted.moveTo(MOST));
button("Start again", () => fitted.moveTo(1));
const curves = new Plot("The latest sample, the fits so far and the true curve");
const parts = new Plot("The parts of the risk at each flexibility");
parts.onDrag((x) => step.moveTo(x));

function draw() {
  const { x, truth, samples, noise } = data[size.read()];
  const [all, now, colour, count] = [steps(), step.read(), colours[method.value], fitted.value];
  const fits = all[now].fits.slice(0, count);
  curves.frame({ title: `Fits: ${count}`, x: [0, 1], y: [-2.2, 2.2], xTitle: "x" });
  x.forEach((at, j) => curves.dot(at, samples[count - 1][j], 2, "#9A9A9A"));
  for (const fit of fits) curves.line(x, fit, colour, { opacity: 0.25, "stroke-width": 1, class: "fit" });
  curves.line(x, x.map((_, j) => mean(fits.map((fit) => fit[j]))), colour, { "stroke-width": 3 });
  curves.line(x, truth, INK);
  const xTicks = all.map(({ setting }, k) => [k, String(setting)]);
  parts.frame({ title: "Exact, over all samples", x: [-0.4, 5.4], y: [-0.02, 0.8], xTitle: UNITS[method.value], xTicks });
  parts.line([now, now], [-1, 1], "#EEEEEE", { "stroke-width": 18 });
  for (const [name, [, shade]] of Object.entries(PARTS)) {
    parts.line(range(6), all.map((each) => each[name]), shade, { "stroke-width": 2 });
    parts.dot(now, all[now][name], 5, shade);
  }
  keys([["Fits, and their mean (thick)", colour], ...Object.values(PARTS).slice(0, 3), ["Truth, and risk", INK]]);
  const [bias, variance, training, risk] = Object.keys(PARTS).map((name) => shown(all[now][name], 3));
  readout.textContent = `Risk ${risk} = noise ${shown(noise, 3)} + squared bias ${bias} + variance ${variance}. `
    + `The expected training loss is ${training}.`;
}
