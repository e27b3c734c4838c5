// Both laws have mean 0 and variance 1.
const DIVISORS = { mle: ["n", 0], unbiased: ["n − 1", -1], min_mse: ["n + 1", 1] };
const MOST = data.normal.x.length;
const hasVariance = "mle" in data.normal.estimates[2];
const law = choice("law", "Law of the data", { normal: "Normal", exponential: "Exponential, centred" });
const size = slider("n", Object.keys(data.normal.estimates).map(Number), 5, (n) => `Sample size n = ${n}`);
const names = Object.fromEntries(Object.entries(DIVISORS).map(([method, [name]]) => [method, name]));
const divisor = hasVariance && choice("divisor", "Divisor", names);
const drawn = counter("samples", MOST);
button("Draw one", () => drawn.moveTo(drawn.value + 1));
button("Draw 100", () => drawn.moveTo(drawn.value + 100));
button("Start again", () => drawn.moveTo(1));
const samples = new Plot("The latest samples, each with its mean");
const means = new Plot("A histogram of the means so far");
const variances = hasVariance && new Plot("A histogram of the variance estimates so far");

// Counts, with the latest value marked. `expected` is the density that theory gives, if any.
function histogram(plot, values, colour, axes, expected) {
  const [low, high] = axes.x;
  const width = (high - low) / 40;
  const counts = range(40).map((k) => values.filter((v) => Math.floor((v - low) / width) === k).length);
  const xs = range(161).map((k) => low + (k * width) / 4);
  const curve = expected ? xs.map((x) => expected(x) * width * values.length) : [];
  const top = 1.1 * Math.max(5, ...counts, ...curve);
  plot.frame({ ...axes, y: [0, top] });
  counts.forEach((height, k) => plot.area([low + k * width, low + (k + 1) * width], [height, height], colour, 0.5));
  if (expected) plot.line(xs, curve, INK);
  plot.dot(values.at(-1), 0, 5, colour);
  return top;
}

function average(values) {
  const count = values.length, centre = mean(values);
  const squares = mean(values.map((value) => (value - centre) ** 2));
  return count < 2 ? shown(centre, 3) : `${shown(centre, 3)} ± ${shown(Math.sqrt(squares / (count - 1)), 3)}`;
}

function draw() {
  const n = size.read(), count = drawn.value;
  const { x, estimates } = data[law.value];
  const found = estimates[n].mean.slice(0, count);
  const latest = range(Math.min(count, 8)).map((back) => count - 1 - back);
  const yTicks = latest.map((k, back) => [8 - back, String(k + 1)]);
  samples.frame({ title: "The latest samples", x: [-3.5, 5], y: [0.4, 8.6], xTitle: "Value", yTicks });
  samples.line([0, 0], [0, 9], INK, { "stroke-width": 1 });
  latest.forEach((k, back) => {
    for (const value of x[k].slice(0, n)) samples.dot(value, 8 - back, 2.5, "#9A9A9A");
    samples.dot(found[k], 8 - back, 4.5, colours.mean);
  });
  const normal = (value) => Math.sqrt(n / (2 * Math.PI)) * Math.exp((-n * value ** 2) / 2);
  histogram(means, found, colours.mean, { title: "Count of means", x: [-2, 2], xTitle: "Sample mean" }, normal);
  const entries = [["Observation", "#9A9A9A"], ["Estimate", colours.mean], ["Truth, or N(0, 1/n)", INK]];
  let words = `Samples: ${count}. The means average ${average(found)}, where theory says 0. `
    + `Their squares average ${average(found.map((value) => value ** 2))}, where theory says 1/n = ${shown(1 / n, 3)}.`;
  if (hasVariance) {
    const [name, offset] = DIVISORS[divisor.value];
    const values = estimates[n][divisor.value].slice(0, count);
    const axes = { title: "Count of variances", x: [0, 4], xTitle: `Sum of squares over ${name}` };
    const top = histogram(variances, values, colours[divisor.value], axes);
    variances.line([1, 1], [0, top], INK);
    variances.line([mean(values), mean(values)], [0, top], colours[divisor.value], { "stroke-width": 3 });
    entries.push(["Mean of the variances (thick)", colours[divisor.value]]);
    words += ` The variances average ${average(values)}, where theory says ${shown((n - 1) / (n + offset), 3)}. The truth is 1.`;
  }
  keys(entries);
  readout.textContent = words;
}
