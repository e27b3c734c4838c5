# Edit this file, then render it with `quarto render` where montestudy is installed.
shift-heading-level-by: -1
execute:
  echo: false
  warning: false
format:
  html:
    embed-resources: true
    html-math-method: mathml
    toc: true
  typst:
    papersize: a4
