// What the book and a single report share: a bar with the contents, figure tools, and fitting to the screen.
(() => {
  const main = document.querySelector("main");
  const PNG_WIDTH = 2100;

  function make(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  // A page that is opened as a file may load scripts, but no data. So a script of data calls `deliver`.
  const load = (src) => new Promise((deliver) => document.head.append(make("script", { src, deliver, onload: deliver })));

  // The bar stays at the top of the window. Its panels close on Escape, and on a click elsewhere or on a link.

  const bar = make("div", { className: "page-bar" });
  const title = main.querySelector("h1");
  title.tabIndex = -1;
  main.prepend(bar);
  document.body.prepend(make("button", { className: "skip", onclick: () => title.focus() }, "Skip to the text"));

  function panel(className, opener) {
    const box = make("div", { className: `page-panel ${className}`, hidden: true });
    box.show = (isOpen) => {
      box.hidden = !isOpen;
      if (opener.type === "button") opener.ariaExpanded = String(isOpen);
    };
    box.show(false);
    addEventListener("click", ({ target }) => {
      if (target !== opener && (!box.contains(target) || target.closest("a"))) box.show(false);
    });
    addEventListener("keydown", (event) => {
      if (event.key !== "Escape" || box.hidden) return;
      box.show(false);
      opener.focus();
    });
    bar.append(box);
    return box;
  }

  window.page = { make, load, bar, panel };

  // The contents mark the section that is being read.

  const entries = [...document.querySelectorAll("#TOC a")];
  addEventListener("scroll", () => {
    const isPassed = (entry) => document.getElementById(entry.hash.slice(1)).getBoundingClientRect().top < 120;
    const current = entries.findLast(isPassed) ?? entries[0];
    for (const entry of entries) entry.classList.toggle("active", entry === current);
  });

  // A narrow screen has no margin for the contents, so the bar has them.

  if (entries.length > 1) {
    const button = bar.appendChild(make("button", { type: "button", className: "contents-button" }, "Contents"));
    const contents = panel("page-contents", button);
    contents.append(...entries.map(({ hash, textContent }) => make("a", { href: hash }, textContent)));
    button.onclick = () => contents.show(contents.hidden);
  }

  // An underlined number unfolds to its value ± MCSE.

  for (const number of main.querySelectorAll(".estimate")) {
    const whole = make("span", { className: "whole", hidden: true }, ` (${number.title})`);
    Object.assign(number, { tabIndex: 0, role: "button", ariaExpanded: "false" }).append(whole);
    number.onclick = () => { number.ariaExpanded = String(!(whole.hidden = !whole.hidden)); };
    number.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      number.click();
    };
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

  const tool = (text, onclick) => make("button", { type: "button", onclick }, text);

  for (const image of main.querySelectorAll("img")) {
    const saving = (image.dataset.kinds?.split(" ") ?? []).map((kind) => tool(kind.toUpperCase(), () => save(image, kind)));
    const tools = make("span", { className: "tools" }, tool("Enlarge", () => enlarge(image)), ...saving);
    (image.closest("picture") ?? image).after(tools);
  }

  // Code. A page that comes over plain HTTP has no `navigator.clipboard`, so this answers a copy event.

  for (const block of main.querySelectorAll("div.sourceCode")) {
    const copy = tool("Copy", () => {
      document.oncopy = (event) => {
        event.clipboardData.setData("text/plain", block.querySelector("code").textContent.replaceAll("\u2060", ""));
        event.preventDefault();
      };
      copy.textContent = document.execCommand("copy") ? "Copied" : "Could not copy";
      document.oncopy = null;
      setTimeout(() => { copy.textContent = "Copy"; }, 2000);
    });
    block.prepend(make("span", { className: "tools" }, copy));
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
    // A label that is left blank, because the row above has it too, is written out in the list.
    for (const row of [...(table.tBodies[0]?.rows ?? [])].slice(1)) {
      for (const cell of row.querySelectorAll("td")) {
        const value = cell.querySelector(".cell-value");
        if (value.textContent.trim()) break;
        const above = row.previousElementSibling.cells[cell.cellIndex]?.querySelector(".cell-value");
        value.replaceChildren(...(above?.cloneNode(true).childNodes ?? []));
        value.classList.add("repeated");
      }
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
