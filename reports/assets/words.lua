-- Joins each run of plain words into one element, which every format writes as it would the words.
-- Quarto goes through all elements dozens of times, so it is much quicker with fewer of them.
-- It looks for a label in braces, and for the space between that and an equation. Both stay apart.
local function is_plain(inline)
  local kind = inline.t
  return kind == "Space" or kind == "SoftBreak" or (kind == "Str" and not inline.text:find("[{}]"))
end

local function join_words(block)
  local joined, words, last = pandoc.Inlines({}), {}, nil
  local function finish()
    if #words > 0 then joined:insert(#words == 1 and last or pandoc.Str(table.concat(words))) end
    words = {}
  end
  for _, inline in ipairs(block.content) do
    if is_plain(inline) then
      words[#words + 1], last = inline.text or " ", inline
    else
      finish()
      joined:insert(inline)
    end
  end
  finish()
  block.content = joined
  return block
end

return { { Para = join_words, Plain = join_words, Span = join_words } }
