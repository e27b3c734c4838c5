// The book's page design. It replaces Quarto's partial of this name.
#import "@preview/orange-book:0.7.1": book, part, chapter, appendices

// A chapter starts on the next page, not the next odd one, so that none is blank.
#show pagebreak.where(to: "odd"): pagebreak(weak: true)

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
