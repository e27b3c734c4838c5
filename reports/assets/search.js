// The book's search, on MiniSearch. It needs no server: render/web.py writes the passages as a script.
(() => {
  const { make, load, bar, panel } = window.page;
  const MOST_FOUND = 15;
  const SAME = { distribution: "law", gaussian: "normal", tradeoff: "trade" };  // the book's words for them
  const IGNORED = new Set(["a", "an", "the", "of", "and", "in", "is", "to", "for", "what", "off"]);

  const box = make("input", { type: "search", placeholder: "Search", ariaLabel: "Search the book", autocomplete: "off" });
  const listing = panel("book-found", box);
  listing.ariaLive = "polite";
  const menu = document.querySelector(".quarto-btn-toggle");
  bar.prepend(menu, make("span", { role: "search" }, box));
  if (window.hasPdf) bar.append(make("a", { href: "book.pdf", ariaLabel: "The book as PDF" }, "PDF"));

  // One form for a word's spellings and endings, so that "Naïve" finds "naive" and "penalized" finds "penalise".
  function term(word) {
    const plain = word.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().replace(/z/g, "s");
    const stem = plain.replace(/(?<=\w{3})(?<!s)s$/, "").replace(/(?<=\w{4})((?<=(\w))\2)?(ing|ed)$/, "");
    return IGNORED.has(plain) ? null : (Object.hasOwn(SAME, stem) ? SAME[stem] : stem).replace(/(?<=\w{4})e$/, "");
  }
  const WORD = /[\p{L}\p{M}\p{N}]+/gu;
  const tokenize = (text) => text.match(WORD) ?? [];
  const phrase = (text) => ` ${tokenize(text).map(term).filter(Boolean).join(" ")} `;

  let loading;
  async function open() {
    const [passages] = await Promise.all([load("site_libs/book/index.js"), load("site_libs/book/minisearch.js")]);
    const index = new MiniSearch({ fields: ["title", "defines", "text"], tokenize, processTerm: term });
    for (const [id, passage] of passages.entries()) {
      index.add({ id, ...passage, defines: passage.defines.join(" ") });
      Object.assign(passage, { words: phrase(`${passage.title} ${passage.text}`), terms: passage.defines.map(phrase) });
    }
    return { passages, index };
  }

  // Passages with all the words, or else with most. Words in quotation marks must stand together.
  function find({ passages, index }, query) {
    const whole = phrase(query), quoted = [...query.matchAll(/["“”]([^"“”]+)["“”]/g)].map((match) => phrase(match[1]));
    const options = {
      prefix: (word, k, words) => k === words.length - 1 && word.length > 2,
      boost: { title: 2, defines: 2 },
      filter: ({ id }) => quoted.every((each) => passages[id].words.includes(each)),
      boostDocument: (id) => {
        const { words, terms, href } = passages[id];
        const defines = terms.includes(whole) ? (href.includes("#def-") ? 6 : 3) : 1;
        return (defines * (words.includes(whole) ? 2 : 1)) / (/^(ledger|tables|works)/.test(href) ? 4 : 1);
      },
    };
    const hits = index.search(query, { ...options, combineWith: "AND" });
    return hits.length ? hits : index.search(query, { ...options, fuzzy: (word) => (word.length > 4 ? 0.2 : 0) });
  }

  // The text around the longest run of words that matched.
  function excerpt(text, matched) {
    let best = { length: 0, from: 0, to: 0 }, run;
    for (const { 0: word, index } of text.matchAll(WORD)) {
      run = matched.includes(term(word)) && { length: (run?.length ?? 0) + 1, from: run ? run.from : index, to: index + word.length };
      if (run && run.length > best.length) best = run;
    }
    const { from, to } = best;
    const before = from > 70 ? text.slice(from - 70, from).replace(/^\S*/, "…") : text.slice(0, from);
    return [before, to ? make("mark", {}, text.slice(from, to)) : "", text.slice(to, to + 110).replace(/\s\S*$/, " …")];
  }

  async function search() {
    const book = await (loading ??= open()), hits = find(book, box.value);
    const items = hits.slice(0, MOST_FOUND).map(({ id, terms }) => {
      const { href, title, text } = book.passages[id];
      return make("li", {}, make("a", { href }, title), ...excerpt(text, terms));
    });
    const tally = hits.length > MOST_FOUND ? `The best ${MOST_FOUND} of ${hits.length} passages.` : "";
    listing.replaceChildren(hits.length ? tally : "Nothing found.", make("ol", {}, ...items));
    listing.show(box.value.trim() !== "");
  }

  box.addEventListener("input", search);
  box.addEventListener("click", () => box.value && search());
  box.addEventListener("keydown", async (event) => {
    if (event.key !== "Enter") return;
    await search();
    listing.querySelector("a")?.click();
  });

  // The menu of chapters, which a narrow screen folds away.
  const sidebar = document.getElementById("quarto-sidebar");
  menu.ariaLabel = "Chapters";
  sidebar.addEventListener("shown.bs.collapse", () => sidebar.querySelector("a")?.focus());
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || menu.ariaExpanded !== "true") return;
    menu.click();
    menu.focus();
  });
})();
