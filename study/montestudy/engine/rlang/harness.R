# What runs in the R session of each process: a list of two functions, for embedded.py.

# The function `name` of a file, which gets an environment of its own.
load_function <- function(code, sourced, packages, name) {
  home <- new.env(parent = globalenv())
  run <- function(text) eval(parse(text = text, keep.source = FALSE, encoding = "UTF-8"), home)
  home$source <- function(file, ...) {
    if (file %in% names(sourced)) run(sourced[[file]]) else base::source(file, local = home)
  }
  # Loading may warn or draw numbers, which must not fall on a process's first replicate.
  suppressWarnings(suppressPackageStartupMessages({
    for (package in packages) requireNamespace(package, quietly = TRUE)
    set.seed(0, "Mersenne-Twister", "Inversion", "Rejection")
    run(code)
  }))
  get(name, home)
}

# Only lists, doubles, texts and logicals with no NA.
plain <- function(x) {
  if (is.null(x)) return(NULL)
  if (is.list(x)) return(lapply(unclass(x), plain))
  if (is.factor(x)) return(stats::setNames(as.character(x), names(x)))
  if (is.complex(x) || !is.atomic(x)) return(sprintf("<%s>", class(x)[1]))
  if (is.integer(x) || (is.logical(x) && anyNA(x))) storage.mode(x) <- "double"
  x
}

worded <- function(condition) {
  call <- conditionCall(condition)
  within <- if (is.call(call) && is.symbol(call[[1]])) as.character(call[[1]])
  words <- trimws(conditionMessage(condition))
  is_named <- length(within) && !startsWith(words, within) && !within %in% c("eval", "withCallingHandlers")
  if (is_named) sprintf("%s (in %s)", words, within) else words
}

# The value, the error if there is one, and the warnings.
attempt <- function(value) {
  warned <- character()
  note <- function(condition) {
    warned <<- c(warned, worded(condition))
    tryInvokeRestart("muffleWarning")
  }
  error <- tryCatch({withCallingHandlers(force(value), warning = note); character()}, error = worded)
  list(if (!length(error)) value, error, warned)
}

list(
  function(...) attempt(load_function(...)),
  function(method, state, arguments) {
    # 10403 stands for R's default generators, and 624 says that the state is yet to be used.
    assign(".Random.seed", c(10403L, 624L, state), globalenv())
    attempt(plain(do.call(method, arguments, quote = TRUE)))
  }
)
