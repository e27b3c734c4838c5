# The same work with SimDesign. Arguments: classifiers N D REPS, or plain N 1 REPS.
# Prints the seconds for a replicate, then the mean and MCSE of each outcome.
suppressPackageStartupMessages(library(SimDesign))
arguments <- commandArgs(trailingOnly = TRUE)
n <- as.integer(arguments[2])
d <- as.integer(arguments[3])
reps <- as.integer(arguments[4])

risk <- function(w, b) {
  spread <- sqrt(sum(w^2))
  (pnorm(-(w[[1]] + b) / spread) + pnorm((b - w[[1]]) / spread)) / 2
}
family <- binomial()

if (arguments[1] == "classifiers") {
  generate <- function(condition, fixed_objects) {
    y <- as.numeric(runif(n) < 0.5)
    x <- matrix(rnorm(n * d), n)
    x[, 1] <- x[, 1] + 2 * y - 1
    list(x = x, y = y)
  }
  analyse <- function(condition, dat, fixed_objects) {
    fit <- MASS::lda(dat$x, dat$y, method = "mle")
    w <- drop(fit$scaling %*% crossprod(fit$scaling, fit$means[2, ] - fit$means[1, ]))
    b <- log(fit$prior[[2]] / fit$prior[[1]]) - sum(w * colMeans(fit$means))
    beta <- glm.fit(cbind(1, dat$x), dat$y, family = family)$coefficients
    c(lda = risk(w, b), logistic = risk(beta[-1], beta[[1]]))
  }
} else {
  generate <- function(condition, fixed_objects) rnorm(n)
  analyse <- function(condition, dat, fixed_objects) c(mean = mean(dat))
}

summarise <- function(condition, results, fixed_objects) {
  values <- as.matrix(results)
  found <<- rbind(colMeans(values), apply(values, 2, sd) / sqrt(nrow(values)))
  c(first = found[[1]])
}
run <- function(count) {
  runSimulation(createDesign(n = n), count, generate, analyse, summarise,
                seed = 1, verbose = FALSE, progress = FALSE, save = FALSE)
}
invisible(run(10))  # loading and byte-compiling are not counted
seconds <- system.time(run(reps))[["elapsed"]]
cat(seconds / reps, format(found, digits = 12), "\n")
