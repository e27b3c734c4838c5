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
  places <- attr(parse(path, keep.source = TRUE, encoding = "UTF-8"), "srcref")
  for (k in seq_along(code)) {
    e <- code[[k]]
    sets <- if (calls(e, c("<-", "=", "<<-"))) all.vars(e[[2]])[1] else NA
    say("statement", path, places[[k]][c(7, 8)], if (is.na(sets)) "" else sets, words(e))
  }
}

# The names and texts in some code, with those in the defaults of its functions.
words <- function(e) {
  if (is.symbol(e) || is.character(e)) return(gsub("[\t\r\n]", " ", e, useBytes = TRUE))
  if (is.call(e) || is.pairlist(e)) unique(unlist(lapply(as.list(e), words)))
}

# Whether `e` calls one of these functions of base R, also as in base::source("a.R").
calls <- function(e, names) {
  if (!is.call(e)) return(FALSE)
  called <- e[[1]]
  if (calls(called, c("::", ":::")) && as.character(called[[2]]) == "base") called <- called[[3]]
  (is.symbol(called) || is.character(called)) && as.character(called) %in% names
}

# The argument of a call that has this name, or else the first without a name.
main_argument <- function(e, name) {
  arguments <- as.list(e)[-1]
  given <- if (is.null(names(arguments))) character(length(arguments)) else names(arguments)
  k <- c(which(given == name), which(given == ""))[1]
  if (!is.na(k) && !identical(arguments[[k]], quote(expr = ))) arguments[[k]]
}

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
  if (calls(e, loaders) && !is.call(main_argument(e, "package"))) {
    packages <<- union(packages, as.character(main_argument(e, "package")))
  }
  if (calls(e, c("source", "sys.source")) && is_literal(main_argument(e, "file"))) {
    name <- eval(main_argument(e, "file"), baseenv())
    path <- Find(file.exists, c(file.path(folder, name), name))
    if (!is.null(path)) say("source", name, normalizePath(path))
    if (!is.null(path) && !(normalizePath(path) %in% files)) {
      files <<- c(files, normalizePath(path))
      read(path)
    }
  }
  if (is.character(e)) say("text", gsub("[\r\n]", "\t", e, useBytes = TRUE))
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
