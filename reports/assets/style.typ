// Tables are small, may run over pages, and are not justified.
#show table: set text(size: 8.5pt, hyphenate: false)
#show table: set par(justify: false, first-line-indent: 0pt)
#show table.cell.where(y: 0): strong
#set table(inset: (x: 4pt, y: 3.5pt), stroke: (_, y) => (bottom: if y == 0 { 0.6pt } else { 0.3pt + luma(215) }))
#set table.cell(breakable: false)
#show figure.where(kind: "quarto-float-tbl"): set block(breakable: true)

#show figure.caption: set text(size: 9pt)
#show figure.caption: set align(left)
#show figure.caption.where(position: top): block.with(sticky: true, width: 100%)
#show figure: set block(spacing: 1.3em)
#show raw.where(block: true): set text(size: 8pt)
#show raw.where(block: true): set par(justify: false)
#set par(first-line-indent: 0pt, spacing: 0.95em)

// A short table stays on one page.
#show table: it => context block(breakable: measure(it, width: 16cm).height > 8cm, it)

// Definitions, theorems and examples are boxes, in the colours of boxes.css, and an exercise is a
// plain paragraph. These functions replace Quarto's, which set everything in italics.
// Only a long box may run over two pages.
#let statement-box(colour, fill: none, body) = context block(
  width: 100%, inset: (x: 9pt, y: 8pt), fill: fill, stroke: (left: 2pt + colour), body,
  breakable: measure(body, width: 15.5cm).height > 6cm,
)
#let statement(name, colour: none) = (title: "", body) => {
  let kind = "statement-" + lower(name)
  let number = context counter(figure.where(kind: kind)).display(figure.numbering)
  // Quarto puts an empty paragraph before a list or a table that opens the body.
  let parts = body.at("children", default: ())
  if parts.at(1, default: none) == [~] { body = parts.slice(2).join() }
  let named = strong[#name #number#if title != "" [ (#eval(title, mode: "markup"))]]
  figure(kind: kind, supplement: name, outlined: false, if colour == none [#named*.*#h(0.5em)#body#parbreak()] else {
    statement-box(colour, fill: colour.lighten(94%))[#block(sticky: true, below: 0.8em, text(colour, named))#body]
  })
}
#let definition = statement("Definition", colour: rgb("#00704f"))
#let example = statement("Example", colour: rgb("#8c5a00"))
#let (theorem, lemma, corollary, proposition) = ("Theorem", "Lemma", "Corollary", "Proposition").map(
  name => statement(name, colour: rgb("#00629b")),
)
#let exercise = statement("Exercise")
#show figure: it => if type(it.kind) == str and it.kind.starts-with("statement-") {
  set align(left)
  block(width: 100%, breakable: true, spacing: 1.1em, it.body)
} else { it }

// Quarto writes a proof as a plain block, which can be known only by its first word.
#show block: it => {
  let parts = if type(it.body) == content { it.body.at("children", default: ()) } else { () }
  if emph[Proof] in parts.slice(0, calc.min(2, parts.len())) { statement-box(luma(190), align(left, it.body)) } else { it }
}
