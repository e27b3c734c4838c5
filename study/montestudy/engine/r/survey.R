# Read the R file that is named on the command line, without running it.
# Each line of output is a kind, and then its fields, with tabs between them.

packages <- character()
files <- character()
say <- function(...) cat(paste(c(...), collapse = "\t"), "\n", sep = "")

read <- function(path) {
  code <- parse(path, keep.source = FALSE, encoding = "UTF-8")
  for (statement in code) {
    say("code", deparse(statement, control = c("all", "hexNumeric")))
    note_function(statement)
    walk(statement, dirname(path))
  }
}

calls <- function(e, names) is.call(e) && is.symbol(e[[1]]) && as.character(e[[1]]) %in% names

is_literal <- function(e) {
  is.character(e) || (calls(e, "file.path") && all(vapply(as.list(e)[-1], is.character, NA)))
}

note_function <- function(e) {
  if (calls(e, c("<-", "=")) && is.symbol(e[[2]]) && calls(e[[3]], "function")) {
    arguments <- as.list(e[[3]][[2]])
    has_default <- !vapply(arguments, identical, NA, quote(expr = ))
    say("function", as.character(e[[2]]), paste0(names(arguments), ifelse(has_default, "=", "")))
  }
}

walk <- function(e, folder) {
  loaders <- c("::", ":::", "library", "require", "requireNamespace", "loadNamespace")
  if (calls(e, loaders) && length(e) > 1 && !is.call(e[[2]])) {
    packages <<- union(packages, as.character(e[[2]]))
  }
  if (calls(e, "source") && length(e) > 1 && is_literal(e[[2]])) {
    name <- eval(e[[2]], baseenv())
    path <- Find(file.exists, c(file.path(folder, name), name))
    if (!is.null(path)) say("source", name, normalizePath(path))
    if (!is.null(path) && !(normalizePath(path) %in% files)) {
      files <<- c(files, normalizePath(path))
      read(path)
    }
  }
  if (is.call(e) || is.pairlist(e)) {
    for (part in as.list(e)) if (!missing(part)) walk(part, folder)
  }
}

read(commandArgs(TRUE))
installed <- installed.packages(noCache = TRUE)
named <- intersect(packages, rownames(installed))
needed <- tools::package_dependencies(named, installed, c("Depends", "Imports"), recursive = TRUE)
for (name in named) say("package", name)
for (name in intersect(c(named, unlist(needed)), rownames(installed))) {
  if (!identical(unname(installed[name, "Priority"]), "base")) say("uses", name)
}
