// The book's page design. It replaces Quarto's partial of this name.
#import "@preview/orange-book:0.7.1": book, part, chapter, appendices

// A chapter starts on a new page, odd or even. But if the last one has run only a few lines on to its
// final page, it starts below them, so that no page is nearly empty. The empty block claims the room.
#show pagebreak.where(to: "odd"): none
#show <chapter-start>: {  // which floats.lua marks
  v(2.2cm, weak: true)
  block(height: 16cm, breakable: false, spacing: 0pt)
  v(-16cm)
}

#show: book.with(
  title: [$title$],
  subtitle: [$subtitle$],
  author: "montestudy",
  lang: "en",
  copyright: none,
  main-color: rgb("#0072B2"),
  margin: (x: 2.4cm, top: 2.8cm, bottom: 2.4cm),
  font-size: 10.5pt,
  first-line-indent: false,
  outline-depth: 1,
)

// The running head names the chapter. The design's own names a section that may have ended.
#set page(header: context {
  let page = here().page()
  let chapters = query(heading.where(level: 1, outlined: true)).filter(each => each.location().page() <= page)
  if chapters != () and chapters.last().location().page() < page {
    set text(size: 9pt)
    box(width: 100%, inset: (bottom: 5pt), stroke: (bottom: 0.5pt))[
      #chapters.last().body #h(1fr) #counter(std.page).display()
    ]
  }
})

// A chapter's number has a full stop in its heading, but not in a sentence.
#show ref: it => {
  let target = it.element
  if target != none and target.func() == heading and target.level == 1 {
    link(target.location())[Chapter~#counter(heading).at(target.location()).first()]
  } else { it }
}

// Each chapter numbers its definitions, theorems, examples and exercises from 1.
#show heading.where(level: 1): it => {
  it
  for name in ("definition", "theorem", "lemma", "corollary", "proposition", "example", "exercise") {
    counter(figure.where(kind: "statement-" + name)).update(0)
  }
}

// The appendices need no title page.
#show heading.where(level: 1, body: [Appendices]): set heading(outlined: false)
#show heading.where(level: 1, body: [Appendices]): none

// Only an equation with a label has a number, so that both editions agree on them.
#show math.equation.where(block: true): it => {
  if it.has("label") or it.numbering == none { return it }
  counter(math.equation).update(n => n - 1)
  math.equation(it.body, block: true, numbering: none)
}
