-- In the PDF, a figure that does not fit goes to the top of the next page, and the text that follows
-- fills the gap. Typst would float a figure above the words that lead up to it. So each figure floats
-- to the top of a block of its own, which starts where it is written and ends at the next figure.
local function is_figure(block)
  local has_image = false
  if block.t == "Div" and block.classes:includes("cell") then
    block:walk({ Image = function() has_image = true end })
  end
  return has_image
end

local function typst(code)
  return pandoc.RawBlock("typst", code)
end

function Pandoc(document)
  if not quarto.doc.is_format("typst") then return end
  local blocks, is_open = pandoc.Blocks({}), false
  local function close()
    if not is_open then return end
    -- A heading stays with the figure that follows it.
    local is_after_heading = blocks[#blocks].t == "Header"
    blocks:insert(#blocks + (is_after_heading and 0 or 1), typst("]"))
    is_open = false
  end
  for _, block in ipairs(document.blocks) do
    if is_figure(block) then
      close()
      blocks:extend({ typst("#block(width: 100%, above: 1.3em)[#place(top + center, float: true, clearance: 1.4em)["), block, typst("]") })
      is_open = true
    else
      local is_chapter = block.t == "Header" and block.level == 1
      local is_part = block.t == "Div" and block.classes:includes("quarto-book-part")  -- the appendices
      if is_chapter or is_part then close() end
      -- A chapter that stands alone must open with its heading, which becomes the title.
      if is_chapter and #blocks > 0 then blocks:insert(typst("#metadata(none) <chapter-start>")) end
      blocks:insert(block)
    end
  end
  close()
  document.blocks = blocks
  return document
end
