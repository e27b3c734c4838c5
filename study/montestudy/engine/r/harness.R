# What runs in the R session of each process: a list of two functions, for embedded.py.

# Evaluate `value`, and put R's options back. Gives those that it set, or else the next file's
# methods would get its contrasts. The new options of a package that was loaded meanwhile stay.
options_set_by <- function(value) {
  before <- as.list(.Options)
  loaded <- length(loadedNamespaces())
  tryCatch(value, finally = {
    own <- as.list(.Options)
    own <- if (!identical(own, before)) own[!mapply(identical, own, before[names(own)])]
    undone <- names(own)
    if (length(loadedNamespaces()) > loaded) undone <- intersect(undone, names(before))
    if (length(undone)) options(stats::setNames(before[undone], undone))
  })
  own
}

# The function `name` of a file, which gets an environment and options of its own.
load_function <- function(code, sourced, packages, name) {
  home <- new.env(parent = globalenv())
  run <- function(text) eval(parse(text = text, keep.source = FALSE, encoding = "UTF-8"), home)
  home$source <- function(file, ...) {
    if (!file %in% names(sourced)) {
      stop(call. = FALSE, "cannot source ", file, ". It must exist, and be named in plain text, ",
           'as in source("R/helpers.R"), so that edits to it are seen')
    }
    run(sourced[[file]])
  }
  # Loading may warn or draw numbers, which must not fall on a process's first replicate.
  suppressWarnings(suppressMessages({
    for (package in packages) requireNamespace(package, quietly = TRUE)
    set.seed(0, "Mersenne-Twister", "Inversion", "Rejection")
    own <- options_set_by(run(code))
  }))
  method <- get(name, home)
  function(arguments) {
    options_set_by({
      if (length(own)) options(own)
      value <- do.call(method, arguments, quote = TRUE)
    })
    value
  }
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
  is_named <- length(within) && !startsWith(words, within) && !within %in% c("eval", "withCallingHandlers", "message")
  if (is_named) sprintf("%s (in %s)", words, within) else words
}

# The value, the error if there is one, and the warnings. lme4 warns of a singular fit by a message.
attempt <- function(value) {
  warned <- character()
  note <- function(condition) {
    warned <<- c(warned, worded(condition))
    tryInvokeRestart(if (inherits(condition, "message")) "muffleMessage" else "muffleWarning")
  }
  error <- tryCatch({
    withCallingHandlers(
      suppressPackageStartupMessages(force(value)), warning = note, message = note
    )
    character()
  }, error = worded)
  list(if (!length(error)) value, error, warned)
}

list(
  function(...) attempt(load_function(...)),
  function(method, state, arguments) {
    # 10403 stands for R's default generators, and 624 says that the state is yet to be used.
    assign(".Random.seed", c(10403L, 624L, state), globalenv())
    attempt(plain(method(arguments)))
  }
)
