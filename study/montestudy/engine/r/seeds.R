# Notice a call of set.seed that gives every replicate the same random numbers.
#
# A seed that is drawn from R's generator does no such harm, and many packages set one. To tell the
# two apart, the method is run again on the same data, from other states of the generator. That is
# done once for each place that sets a seed.

seeds <- NULL  # during a call, the first seed that each place has set
seeded_states <- NULL  # how many seeds it has set, and the generator's state after the last
verdicts <- list()  # by method and place
data_seeds <- list()  # by method and place: the last seed that came with the data, and how often
assigns_state <- FALSE

generator_state <- function() get0(".Random.seed", globalenv(), inherits = FALSE)

watch_seeds <- function(code) {
  assigns_state <<- any(grepl(".Random.seed", unlist(code), fixed = TRUE))
  set_seed <- set.seed
  replace_in_base("set.seed", function(seed, ...) {
    set_seed(seed, ...)
    if (!is.null(seeds)) note_seed(seed)
    invisible()
  })
}

note_seed <- function(seed) {
  seeded_states <<- list(count = seeded_states$count + 1, last = generator_state())
  calls <- sys.calls()
  parents <- sys.parents()
  is_users <- function(frame) identical(topenv(sys.frame(parents[frame])), globalenv())
  frame <- Find(is_users, seq_len(sys.parent()), right = TRUE)  # the user's call that led here
  call <- calls[[frame]]
  place <- paste(deparse(call, nlines = 1), deparse(calls[[sys.parent()]], nlines = 1))
  if (is.null(seeds[[place]])) {
    caller <- sys.frame(parents[frame])
    try(call <- match.call(sys.function(frame), call, envir = caller), silent = TRUE)
    name <- if (frame == sys.parent()) "set.seed" else deparse(call[[1]], nlines = 1)
    is_asked <- grepl("seed", name, ignore.case = TRUE) || names_seed(call)
    seeds[[place]] <<- list(seed = seed, name = name, is_asked = is_asked)
  }
}

# As mice(data, seed = 1) does, and fit(data, control = list(seed = 1)).
names_seed <- function(call) {
  if (!is.call(call)) return(identical(call, quote(set.seed)))
  any(grepl("seed", names(call), ignore.case = TRUE), vapply(as.list(call), names_seed, NA))
}

noting_seeds <- function(result) {
  seeds <<- list()
  seeded_states <<- list(count = 0)
  on.exit(seeds <<- NULL)
  force(result)
  result$end <- generator_state()
  if (seeded_states$count != 1 || !identical(result$end, seeded_states$last)) result$seeds <- seeds
  result
}

# `run` calls the method from a state of the generator.
run_checking_seeds <- function(run, state, method, data) {
  result <- run(state)
  places <- result$seeds
  if (assigns_state) places$state <- list(name = "an assignment to .Random.seed", is_asked = TRUE)
  delayedAssign("others", list(run(rev(state)), run(c(state[-1], state[1]))))
  for (place in names(places)) {
    set <- places[[place]]
    key <- paste(method, place)
    is_tied <- if (is_in_data(set$seed, data)) {
      repeats_in_data(key, set$seed, state) && set$is_asked
    } else {
      if (is.null(verdicts[[key]])) verdicts[[key]] <<- is_fixed(place, set, others)
      verdicts[[key]]
    }
    if (is_tied && set$is_asked) return(list(error = refusal(set$name), warned = character()))
    if (is_tied) result$warned <- c(result$warned, paste(
      set$name, "sets a fixed seed, so the random numbers from there on are the same in every",
      "replicate. If it takes a seed, give it sample.int(1e9, 1)"
    ))
  }
  result
}

# A package may use a fixed seed for its own ends, as mgcv does, if it puts the generator back.
is_fixed <- function(place, set, others) {
  if (place == "state" || !set$is_asked) return(identical(others[[1]]$end, others[[2]]$end))
  again <- unlist(lapply(others, function(other) other$seeds[[place]]$seed))
  all(again == set$seed)
}

# Whether `draw` gave this seed. A small number may be among the data by chance.
is_in_data <- function(seed, data, name = "") {
  if (length(seed) != 1) return(FALSE)
  if (typeof(data) == "list") {
    names <- if (is.null(names(data))) character(length(unclass(data))) else names(data)
    return(any(unlist(Map(is_in_data, seed, unclass(data), names))))
  }
  is_telling <- abs(as.double(seed)) > 1e4 || grepl("seed", name, ignore.case = TRUE)
  typeof(data) == "double" && is_telling && seed %in% data
}

repeats_in_data <- function(key, seed, state) {
  last <- data_seeds[[key]]
  states <- union(if (identical(last$seed, seed)) last$states, state[1])
  data_seeds[[key]] <<- list(seed = seed, states = utils::head(states, 5))
  length(states) >= 5
}

refusal <- function(name) {
  cause <- if (grepl("set.seed|Random.seed", name)) name else paste("the seed given to", name)
  paste(
    cause, "would give every replicate the same random numbers. Remove it, since R is seeded",
    "before each call, or draw the seed with sample.int(1e9, 1). Numbers that are meant to be the",
    "same in every replicate can be drawn at the top of the file"
  )
}
