// Search, figure tools and fitting to the screen. It needs no server: see render/website.py.
(() => {
  const main = document.querySelector("main");
  const MOST_FOUND = 15;
  const PNG_WIDTH = 2100;

  function make(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  const load = (src) => new Promise((deliver) => document.head.append(make("script", { src, deliver })));

  // Search

  const box = make("input", { type: "search", placeholder: "Search the book", ariaLabel: "Search the book" });
  const found = make("div", { className: "book-found", ariaLive: "polite" });
  const pdf = window.hasPdf ? [make("a", { href: "book.pdf" }, "The book as PDF")] : [];
  main.prepend(make("div", { className: "book-bar", role: "search" }, box, ...pdf), found);

  // It keeps each character's place, so that an excerpt can be cut from the original.
  const plain = (text) => text.toLowerCase().replace(/[–−-]/g, " ").replace(/’/g, "'").replace(/z/g, "s");
  const countIn = (text, word) => plain(text).split(word).length - 1;
  let passages;

  function excerpt(text, words) {
    const word = [words.join(" "), ...words].find((each) => countIn(text, each)) ?? "";
    const at = plain(text).indexOf(word);
    const before = at > 70 ? text.slice(at - 70, at).replace(/^\S*/, "…") : text.slice(0, at);
    const after = text.slice(at + word.length, at + word.length + 110).replace(/\s\S*$/, " …");
    return [before, word && make("mark", {}, text.slice(at, at + word.length)), after];
  }

  async function search() {
    const all = await (passages ??= load("site_libs/book/index.js"));
    const typed = plain(box.value).split(/\s+/).filter(Boolean);
    const words = typed.map((word) => word.replace(/(?<=\w{4})((?<=(\w))\2)?(ing|ed)$/, ""));
    const score = ({ title, text, href }) => {
      const often = [...words, words.join(" ")].map((w) => 3 * countIn(title, w) + Math.log1p(countIn(text, w)));
      const hasPhrase = typed.length > 1 && countIn(`${title} ${text}`, typed.join(" ")) > 0;
      return often.reduce((a, b) => a + b, 10 * hasPhrase) / (/^(ledger|tables)/.test(href) ? 3 : 1);
    };
    const hits = all.filter(({ title, text }) => words.every((word) => countIn(`${title} ${text}`, word)));
    const items = hits.sort((a, b) => score(b) - score(a)).slice(0, MOST_FOUND)
      .map(({ href, title, text }) => make("li", {}, make("a", { href }, title), ...excerpt(text, words)));
    const tally = hits.length > MOST_FOUND ? `The best ${MOST_FOUND} of ${hits.length} sections.` : "";
    found.replaceChildren(...(words.length ? [hits.length ? tally : "Nothing found.", make("ol", {}, ...items)] : []));
  }

  box.addEventListener("input", search);
  box.addEventListener("keydown", (event) => event.key === "Enter" && found.querySelector("a")?.click());

  // The contents mark the section that is being read.

  const entries = [...document.querySelectorAll("#TOC a")];
  addEventListener("scroll", () => {
    const isPassed = (entry) => document.getElementById(entry.hash.slice(1)).getBoundingClientRect().top < 120;
    const current = entries.findLast(isPassed) ?? entries[0];
    for (const entry of entries) entry.classList.toggle("active", entry === current);
  });

  // A phone has no margin for the contents, so they are folded under the chapter's title.

  if (entries.length > 1) {
    const items = entries.map(({ hash, textContent }) => make("li", {}, make("a", { href: hash }, textContent)));
    const contents = make("details", { className: "book-contents" }, make("summary", {}, "Contents"), make("ul", {}, ...items));
    (main.querySelector("#title-block-header:has(h1)") ?? main.querySelector("h1")).after(contents);
  }

  // Figures

  async function bitmap(svg) {
    const image = make("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
    await image.decode();
    const canvas = make("canvas", { width: PNG_WIDTH, height: (PNG_WIDTH * image.height) / image.width });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    return new Promise((resolve) => canvas.toBlob(resolve));
  }

  async function save(image, kind) {
    const files = await load(image.dataset.files);
    const mark = kind === "csv" ? "\ufeff" : ""; // without which Excel misreads Greek letters
    const blob = kind === "png" ? await bitmap(files.svg) : new Blob([mark + files[kind]]);
    const [, study, label] = image.src.match(/([^/]+)_files\/.*\/(.+?)(-output-\d+)?\.svg$/);
    const name = label.startsWith("fig-") ? label : `${study}-${label}`;
    make("a", { href: URL.createObjectURL(blob), download: `${name}.${kind}` }).click();
  }

  function enlarge({ src, alt }) {
    const dialog = make("dialog", { className: "enlarged" }, make("button", {}, "Close"), make("img", { src, alt }));
    dialog.onclick = () => dialog.close();
    dialog.onclose = () => dialog.remove();
    document.body.appendChild(dialog).showModal();
  }

  for (const image of main.querySelectorAll("img[data-files]")) {
    const tool = (text, onclick) => make("button", { type: "button", onclick }, text);
    const saving = image.dataset.kinds.split(" ").map((kind) => tool(kind.toUpperCase(), () => save(image, kind)));
    const tools = make("span", { className: "figure-tools" }, tool("Enlarge", () => enlarge(image)), ...saving);
    (image.closest("picture") ?? image).after(tools);
  }

  // A browser would let a comma after a formula start a line, and sets "ln q" with no space.

  for (const formula of main.querySelectorAll("math[display=inline]")) {
    const next = formula.nextSibling;
    if (next?.nodeType !== Node.TEXT_NODE || !/^[.,;:?)]/.test(next.data)) continue;
    next.splitText(1);
    formula.parentNode.insertBefore(make("span", { className: "unbroken" }), formula).append(formula, next);
  }
  for (const operator of main.querySelectorAll("mo")) {
    if (operator.textContent === "\u2061") operator.setAttribute("rspace", "0.17em");
  }

  // A formula that is too wide shrinks, and so does a table, before it becomes a list of its rows.

  const tables = [...main.querySelectorAll("table")];
  for (const table of tables) {
    for (const cell of table.querySelectorAll("td")) {
      const heading = table.tHead?.rows[0].cells[cell.cellIndex].cloneNode(true).childNodes ?? [];
      const value = make("span", { className: "cell-value" }, ...cell.childNodes);
      cell.append(make("span", { className: "cell-label" }, ...heading), value);
    }
  }

  function fit() {
    for (const table of tables) {
      table.classList.remove("tight", "stacked");
      table.classList.toggle("tight", table.offsetWidth > main.clientWidth);
      if (table.offsetWidth > main.clientWidth && main.clientWidth > 600) {
        for (const value of table.querySelectorAll(".cell-value")) value.innerHTML = value.innerHTML.replace("&nbsp;±", " ±");
      }
      if (table.offsetWidth > main.clientWidth) table.classList.replace("tight", "stacked");
    }
    for (const formula of main.querySelectorAll("math[display=block]")) {
      formula.style.fontSize = "";
      for (let size = 1; size > 0.5 && formula.scrollWidth > formula.clientWidth; size -= 0.04) {
        formula.style.fontSize = `${size}em`;
      }
    }
  }

  fit();
  addEventListener("resize", fit);
  main.addEventListener("toggle", fit, true);
})();
