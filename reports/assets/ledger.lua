-- Gives the PDF the colours and small print that style.scss gives the HTML.
local styles = {
  supported = '#text(fill: rgb("#00704f"), weight: "bold")[',
  contradicted = '#text(fill: rgb("#a84300"), weight: "bold")[',
  inconclusive = '#text(fill: luma(100), weight: "bold")[',
  where = '#linebreak()#text(fill: luma(100), size: 0.85em)[',
}

function Span(span)
  local opening = styles[span.classes[1]]
  if opening and quarto.doc.is_format("typst") then
    span.content:insert(1, pandoc.RawInline("typst", opening))
    span.content:insert(pandoc.RawInline("typst", "];"))
    return span.content
  end
end
