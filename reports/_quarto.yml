# `study report` executes each chapter, then builds the book from the results with these settings.
project:
  type: book

book:
  title: "Theory, tested"
  subtitle: "Monte Carlo studies of estimation and prediction"
  author: montestudy
  output-file: book
  search: false  # Quarto's own needs a server
  page-navigation: true
  chapters: [index.qmd, reading.qmd]
  appendices: [ledger.qmd, tables.qmd, solutions.qmd, works.qmd]

lang: en-GB
filters: [{at: pre-ast, path: assets/words.lua}, assets/ledger.lua, assets/floats.lua]
number-depth: 2
bibliography: assets/references.yml
citeproc: true
link-citations: true

format:
  html:
    css: [assets/style.css, assets/boxes.css]
    linkcolor: "#0072b2"
    fontsize: 16.5px
    html-math-method: mathml  # MathJax would load from a CDN
    search: false  # or Quarto would still make an index
    toc: true
    toc-depth: 2
    citations-hover: false
    crossrefs-hover: false  # it would fetch other pages
    format-links: false
    code-overflow: wrap
    code-copy: false  # its button shows only under a mouse, so page.js adds one
    grid:
      body-width: 860px
  typst:
    papersize: a4
    fontsize: 10.5pt
    template-partials: [assets/typst-show.typ]
    include-before-body: assets/style.typ
  docx:
    toc: false
