# Start every call from the state in which the top level of the user's file left R.
# Otherwise a result would depend on the calls that the same process happened to make before.

saved <- NULL
changed_variables <- character()  # the former values of environment variables, with NA if unset

watch_variables <- function() {
  note_change <- function(names) {
    names <- setdiff(names, names(changed_variables))
    if (length(names)) changed_variables[names] <<- Sys.getenv(names, NA)
  }
  begin_with("Sys.setenv", note_change, names(list(...)))
  begin_with("Sys.unsetenv", note_change, x)
}

# The variables of an environment, less those that cannot be read without running code or failing.
variables_of <- function(envir) {
  names <- setdiff(names(envir), c(".Random.seed", "..."))
  names <- names[!vapply(names, bindingIsActive, NA, envir)]
  values <- lapply(names, function(name) tryCatch(list(get(name, envir)), error = function(e) NULL))
  stats::setNames(lapply(values[lengths(values) > 0], `[[`, 1), names[lengths(values) > 0])
}

# The global environment, and those that its variables hold or that its functions close over.
users_environments <- function() {
  environments <- list()
  visit <- function(value) {
    if (typeof(value) == "closure") value <- environment(value)
    if (typeof(value) == "list") for (item in Filter(is.recursive, unclass(value))) visit(item)
    if (typeof(value) != "environment" || identical(value, emptyenv())) return()
    is_packages <- identical(topenv(value), value) && !identical(value, globalenv())
    is_known <- any(vapply(environments, function(each) identical(each$envir, value), NA))
    if (is_packages || is_known || !identical(topenv(value), globalenv())) return()
    values <- variables_of(value)
    record <- list(envir = value, names = names(value), values = values)
    environments[[length(environments) + 1]] <<- record
    visit(values[!startsWith(as.character(names(values)), ".__")])  # those are the tables of S4
    if (!identical(value, globalenv())) visit(parent.env(value))
  }
  visit(globalenv())
  environments
}

locale_categories <- c("LC_COLLATE", "LC_CTYPE", "LC_TIME", "LC_NUMERIC")
locale_now <- function() vapply(locale_categories, Sys.getlocale, "")

remember_state <- function() {
  changed_variables <<- character()
  saved <<- list(
    environments = users_environments(), options = as.list(.Options), search = search(),
    folder = getwd(), locale = locale_now()
  )
}

restore_state <- function(has_loaded) {
  restore_search()
  for (each in saved$environments) restore_variables(each$envir, each$names, each$values)
  restore_options(has_loaded)
  if (length(changed_variables)) {
    is_unset <- is.na(changed_variables)
    Sys.unsetenv(names(changed_variables)[is_unset])
    if (!all(is_unset)) do.call(Sys.setenv, as.list(changed_variables[!is_unset]))
    changed_variables <<- character()
  }
  if (!identical(getwd(), saved$folder)) setwd(saved$folder)
  for (name in names(which(locale_now() != saved$locale))) Sys.setlocale(name, saved$locale[[name]])
}

restore_search <- function() {
  if (identical(search(), saved$search)) return()
  repeat {
    now <- search()
    is_new <- vapply(now, function(name) sum(now == name) > sum(saved$search == name), NA)
    if (!any(is_new)) break
    suppressWarnings(detach(pos = unname(which(is_new)[1]), force = TRUE))
  }
  for (k in which(startsWith(saved$search, "package:") & !saved$search %in% search())) {
    suppressMessages(attachNamespace(sub("package:", "", saved$search[k]), k))
  }
}

restore_variables <- function(envir, names, values) {
  now <- names(envir)
  if (!identical(now, names)) rm(list = setdiff(now, c(names, ".Random.seed")), envir = envir)
  if (!length(values)) return()
  now <- mget(names(values), envir, ifnotfound = list(emptyenv()))
  if (!identical(now, values)) list2env(values[!mapply(identical, now, values)], envir)
}

# The new options of a package that has just been loaded stay, since it will not set them again.
restore_options <- function(has_loaded) {
  now <- as.list(.Options)
  if (identical(now, saved$options)) return()
  names <- if (has_loaded) names(saved$options) else union(names(now), names(saved$options))
  names <- names[!mapply(identical, now[names], saved$options[names])]
  if (length(names)) options(stats::setNames(saved$options[names], names))
  saved$options <<- as.list(.Options)
}
