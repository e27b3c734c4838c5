# Record the files, environment variables and packages that the user's code reads.
# R has no audit hook, so the functions of base R through which these are reached get a first line.

replace_in_base <- function(name, value) {
  unlockBinding(name, baseenv())
  assign(name, value, baseenv())
  lockBinding(name, baseenv())
}

# Make a function of base R begin by calling `hook`, with expressions in its own arguments.
begin_with <- function(names, hook, ...) {
  first <- as.call(c(hook, eval(substitute(alist(...)))))
  for (name in intersect(names, ls(baseenv()))) {
    watched <- get(name, baseenv())
    body(watched) <- call("{", first, body(watched))
    replace_in_base(name, watched)
  }
}

parsed <- function(text) parse(text = text, keep.source = FALSE, encoding = "UTF-8")

no_reads <- sapply(c("read", "written", "variables", "packages"), function(kind) character())
reads <- no_reads
first_folder <- getwd()
own_folders <- c(R.home(), .libPaths(), tempdir())
own_folders <- paste0(unique(c(own_folders, normalizePath(own_folders, "/"))), "/")
base_packages <- c(
  "base", "compiler", "datasets", "graphics", "grDevices", "grid", "methods", "parallel",
  "splines", "stats", "stats4", "tcltk", "tools", "utils"
)
expand_path <- path.expand

take_reads <- function() {
  on.exit(reads <<- no_reads)
  lapply(unname(reads), enc2utf8)
}

add_reads <- function(kind, names) reads[[kind]] <<- unique(c(reads[[kind]], as.vector(names)))

users_paths <- function(paths) {
  if (!is.character(paths)) return(character())
  paths <- paths[!is.na(paths) & nzchar(paths) & nchar(paths, "bytes") < 1000 & validUTF8(paths)]
  for (folder in own_folders) paths <- paths[!startsWith(paths, folder)]
  if (!length(paths)) return(paths)
  paths <- sub("^file://", "", paths)
  paths <- expand_path(paths[!grepl("^(stdin|clipboard)$|://|\n", paths)])
  if (!identical(getwd(), first_folder)) {
    is_relative <- !grepl("^([A-Za-z]:)?[/\\\\]", paths)
    paths[is_relative] <- file.path(getwd(), paths[is_relative])
  }
  paths
}

note_files <- function(paths, mode = "r") {
  paths <- users_paths(paths)
  add_reads(if (isTRUE(grepl("^[wa]", mode))) "written" else "read", paths[!dir.exists(paths)])
}

note_folders <- function(paths, is_recursive = FALSE) {
  paths <- users_paths(paths)
  add_reads("read", c(paths, if (isTRUE(is_recursive)) list.dirs(paths)))
}

note_pattern <- function(patterns) {
  folders <- dirname(patterns)
  is_pattern <- grepl("[*?[]", folders)
  note_folders(c(folders[!is_pattern], if (any(is_pattern)) Sys.glob(folders[is_pattern])))
}

note_packages <- function(names) add_reads("packages", setdiff(as.character(names), base_packages))

# Packages ask about the terminal and the like. So only the user's own code counts, also where it
# goes through base R, as in sapply(names, Sys.getenv).
note_variables <- function(names) {
  parents <- sys.parents()
  frame <- parents[sys.parent()]
  relays <- c(lapply, sapply, vapply, mapply, Map, do.call)
  is_relay <- function(frame) any(vapply(relays, identical, NA, sys.function(frame)))
  while (frame && parents[frame] < frame && is_relay(frame)) frame <- parents[frame]
  if (is.character(names) && identical(topenv(sys.frame(frame)), globalenv())) {
    add_reads("variables", names[!is.na(names)])
  }
}

# `sourced` holds the text of each file that the code sources by a literal name, and its folder.
watch_reads <- function(sourced) {
  begin_with(c("file", "gzfile", "bzfile", "xzfile", "zstdfile"), note_files, description, open)
  begin_with("unz", note_files, description)
  # Packages that read in compiled code, such as data.table and readr, look at the path first.
  begin_with(c("file.exists", "file.info"), note_files, c(...))
  begin_with(c("path.expand", "normalizePath", "readRenviron"), note_files, path)
  begin_with("file.access", note_files, names)
  begin_with("file.copy", note_files, from)
  begin_with("dyn.load", note_files, x)
  begin_with(c("list.files", "dir"), note_folders, path, recursive)
  begin_with("Sys.glob", note_pattern, paths)
  begin_with("Sys.getenv", note_variables, x)
  begin_with(c("loadNamespace", "find.package"), note_packages, package)

  held <- function(file) if (is.character(file) && length(file) == 1) sourced[[file]]
  run_held <- function(script, envir, chdir) {
    if (isTRUE(chdir) && dir.exists(script$folder)) {
      before <- setwd(script$folder)
      on.exit(setwd(before))
    }
    invisible(withVisible(eval(parsed(script$text), envir)))
  }
  source_file <- source
  replace_in_base("source", function(file, local = FALSE, ..., chdir = FALSE) {
    envir <- if (isTRUE(local)) parent.frame() else if (isFALSE(local)) globalenv() else local
    if (missing(file)) return(source_file(local = envir, ...))
    if (is.null(held(file))) return(source_file(file, envir, ..., chdir = chdir))
    run_held(held(file), envir, chdir)
  })
  sys_source_file <- sys.source
  replace_in_base("sys.source", function(file, envir = baseenv(), chdir = FALSE, ...) {
    if (is.null(held(file))) return(sys_source_file(file, envir, chdir, ...))
    run_held(held(file), envir, chdir)
  })
}
