const levelsOf = (name) => [...new Set(data.curves.map((curve) => curve[name]))];
const cut = slider("cut", data.cuts, 1, (x) => `Predict +1 from x = ${shown(x)}`);
const prior = slider("prior", levelsOf("prior"), 0.5, (p) => `Prior of class +1: ${p}`);
const miss = slider("miss", levelsOf("miss"), 1, (cost) => `Cost of a miss: ${cost}`);
const chosen = () => data.curves.find((each) => each.prior === prior.read() && each.miss === miss.read());
button("Go to the best threshold", () => cut.moveTo(chosen().best_cut));
const densities = new Plot("The two weighted densities, with the errors shaded");
const risks = new Plot("The risk of each threshold, and the Bayes loss");
for (const plot of [densities, risks]) plot.onDrag((x) => cut.moveTo(x));
keys([["Class +1, and its misses", colours.plus], ["Class −1, and its false alarms", colours.minus], ["Threshold, and the Bayes loss", INK]]);

function draw() {
  const { plus, minus, risk, posterior, bayes_loss: least, best_cut: best } = chosen();
  const [x, k, xs] = [cut.read(), cut.index, data.cuts];
  // A costly class would dwarf the other, so its peak may leave the frame.
  const peaks = [Math.max(...plus), Math.max(...minus)];
  const top = 1.1 * Math.min(Math.max(...peaks), 4 * Math.min(...peaks));
  densities.frame({ title: "Density × prior × cost", x: [-5, 5], y: [0, top], xTitle: "Feature x" });
  densities.area(xs.slice(0, k + 1), plus.slice(0, k + 1), colours.plus);
  densities.area(xs.slice(k), minus.slice(k), colours.minus);
  densities.line(xs, plus, "#B8A200", { "stroke-width": 2 });
  densities.line(xs, minus, colours.minus, { "stroke-width": 2 });
  densities.line([x, x], [0, top], INK, { "stroke-width": 3 });
  const ceiling = 1.15 * Math.max(Math.min(Math.max(...risk), 4 * least), risk[k]);
  risks.frame({ title: "Risk: the shaded area", x: [-5, 5], y: [0, ceiling], xTitle: "Threshold" });
  risks.line(xs, risk, "#777777");
  risks.line([-5, 5], [least, least], INK);
  risks.dot(x, risk[k], 6, INK);
  readout.textContent = `The risk is ${shown(risk[k], 3)}, and the Bayes loss is ${shown(least, 3)}. `
    + `The posterior at this threshold is ${shown(posterior[k], 3)}. The best threshold is x = ${shown(best)}, where the curves cross.`
    + (Math.max(...peaks) > top ? " The higher curve, and some of its area, lie above the frame." : "");
}
