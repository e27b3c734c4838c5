# Writes the files in this folder. Run it here, with the packages bit64, broom, haven and SimDesign.
set.seed(1)
d <- expand.grid(
  k = 1:6,
  method = c("old", "new"),
  size = c("small", "medium", "large"),
  KEEP.OUT.ATTRS = FALSE
)
d$b <- round(rnorm(36, 0.5, 0.2), 3)
d$se <- round(runif(36, 0.1, 0.3), 3)
write.csv(d, "plain.csv", row.names = FALSE)
write.table(transform(d, note = 'said "no", twice'), "write-table.txt")

odd <- cbind(d, k = d$k, again = 1, again = 2)
odd$size[odd$size == "medium"] <- NA
odd$n <- bit64::as.integer64(rep(c("20", "5000000000", NA), each = 12))
odd$ci <- cbind(lower = d$b - 0.2, upper = d$b + 0.2)
odd$scaled <- matrix(d$b)
odd$inner <- data.frame(b = d$b)
odd$listed <- c(list(NULL), as.list(d$b[-1]))
odd$draws <- lapply(d$k, seq_len)
odd$day <- as.Date("2024-01-31") + (d$k > 3)
odd$id <- as.character(d$k)
names(odd)[1:8] <- c(names(d), "k", "again", "again")
saveRDS(odd, "odd.rds")
saveRDS(cbind(b = d$b, se = d$se), "matrix.rds")
saveRDS(unname(split(d, d$size)), "list.rds")

# A workspace with a model, and with objects that are no vectors
fit <- glm(k > 3 ~ b, binomial, d)
others <- list(charToRaw("ab"), .BaseNamespaceEnv, as.environment("package:stats"), compiler::cmpfun(function() function(x) x))
design <- unique(d["size"])
suppressWarnings(save(fit, others, design, d, file = "workspace.RData", compress = "xz"))

labelled <- d
labelled$truth <- haven::labelled(rep(c(0, 2, 2), each = 12), c(null = 0, effect = 2))
haven::write_dta(labelled, "labelled.dta")
saveRDS(haven::read_dta("labelled.dta"), "labelled.rds")

tidy <- do.call(rbind, lapply(1:8, function(rep) {
  x <- rnorm(10)
  cbind(rep, broom::tidy(lm(1 + x / 2 + rnorm(10) ~ x), conf.int = TRUE))
}))
write.csv(tidy, "broom.csv")

# The structure of a result of DeclareDesign's diagnose_design()
simulations <- with(d, data.frame(
  design = size, sim_ID = k, inquiry = "ATE", estimand = 0.5, estimator = method, term = "Z",
  estimate = b, std.error = se
))
parts <- list(simulations_df = simulations, diagnosands_df = data.frame(estimate = 1))
saveRDS(structure(parts, class = "diagnosis"), "diagnosis.rds")

simulate <- function(store) {
  result <- SimDesign::runSimulation(
    SimDesign::createDesign(n = c(20, 50)),
    replications = 6,
    generate = function(condition, fixed_objects) rnorm(condition$n),
    analyse = function(condition, dat, fixed_objects) c(b_mean = mean(dat), b_median = median(dat)),
    summarise = function(condition, results, fixed_objects) colMeans(results),
    seed = 1:2, store_results = store, verbose = FALSE
  )
  attr(result, "extra_info")$sessionInfo <- NULL # it describes the machine
  result
}
saveRDS(result <- simulate(TRUE), "simdesign.rds")
write.csv(SimDesign::SimResults(result), "simdesign.csv", row.names = FALSE)
saveRDS(simulate(FALSE), "simdesign-summary.rds")
