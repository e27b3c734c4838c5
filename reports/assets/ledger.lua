-- Gives the PDF the colours, small print and layout that style.css gives the HTML.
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

-- Justified, a long line of code would lose its indentation.
function CodeBlock(code)
  if quarto.doc.is_format("typst") then
    return { pandoc.RawBlock("typst", "#[#set par(justify: false)"), code, pandoc.RawBlock("typst", "]") }
  end
end

-- The four findings of the front page stand two by two.
function Div(div)
  if div.classes[1] == "findings" and quarto.doc.is_format("typst") then
    local cells = pandoc.Blocks(pandoc.RawBlock("typst", "#grid(columns: (1fr, 1fr), gutter: 1.4em,"))
    for _, finding in ipairs(div.content) do
      cells:extend({ pandoc.RawBlock("typst", "[#set par(justify: false)"), finding, pandoc.RawBlock("typst", "],") })
    end
    cells:insert(pandoc.RawBlock("typst", ")"))
    return cells
  end
end
