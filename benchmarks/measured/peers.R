# Measure an R package on model.eqn and data.csv in the working directory, and write result.json.
# Usage: Rscript peers.R {multiverse,refits,sampler} [ARGUMENT ...]

arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv("data.csv")
counts <- data[grep("^c[0-9]+$", names(data))]
set.seed(1)

# Force the lazily evaluated `call`, and return its value and its elapsed seconds.
time_call <- function(call) {
  start_time <- proc.time()[["elapsed"]]
  value <- call
  list(value = value, seconds = proc.time()[["elapsed"]] - start_time)
}

# Return the draws of the group means of a TreeBUGS fit, as parameter x chain x draw.
extract_group_draws <- function(fit) {
  draws <- as.array(if (is.null(fit$runjags$mcmc)) fit$mcmc else fit$runjags$mcmc)
  aperm(draws[, grep("^mean\\[", dimnames(draws)[[2]]), , drop = FALSE], c(2, 3, 1))
}

time_mptmultiverse <- function(method, core_count, sample_count) {
  library(MPTmultiverse)
  mpt_options(
    bootstrap_samples = as.integer(sample_count), n.CPU = as.integer(core_count),
    n.chains = as.integer(core_count),
    n.adapt = 1000, n.burnin = 2000, n.iter = 22000, n.thin = 10, n.PPP = 2000, extend_max = 0,
    Neff_min = 1, Rhat_max = 10, save_models = TRUE
  )
  run <- time_call(fit_mpt("model.eqn", "data", data, "id", "condition", method = method))
  saved_models <- new.env()
  for (file in list.files(pattern = "\\.RData$")) {
    load(file, saved_models)
    unlink(file)
  }
  estimates <- run$value$est_group[[1]][c("condition", "parameter", "est", "se")]
  draws <- lapply(saved_models$treebugs_fit, extract_group_draws)
  list(seconds = run$seconds, estimates = estimates, draws = draws)
}

time_mptinr_refits <- function() {
  samples <- as.matrix(read.csv("samples.csv", header = FALSE))
  loadNamespace("MPTinR")
  run <- time_call(MPTinR::fit.mpt(samples, "model.eqn", n.optim = 10, fit.aggregated = FALSE))
  list(seconds = run$seconds, g2 = run$value$goodness.of.fit$individual$G.Squared)
}

time_treebugs_sampler <- function(function_name, iteration_count) {
  library(TreeBUGS)
  iteration_count <- as.integer(iteration_count)
  settings <- list(
    "model.eqn", counts, n.chains = 2, n.iter = iteration_count, n.burnin = iteration_count / 10,
    n.thin = max(1, iteration_count %/% 2000)
  )
  if (function_name != "betaMPTcpp") settings <- c(settings, n.adapt = iteration_count / 10)
  if (function_name == "betaMPT") {
    settings <- c(settings, alpha = "dgamma(1,.1)", beta = "dgamma(1,.1)")
  }
  # The time of summarizeMCMC on the participant draws is not sampling time, and is subtracted.
  summary_seconds <- 0
  trace(
    "summarizeMCMC", where = asNamespace("TreeBUGS"), print = FALSE,
    tracer = function() summary_seconds <<- summary_seconds - proc.time()[["elapsed"]],
    exit = function() summary_seconds <<- summary_seconds + proc.time()[["elapsed"]]
  )
  run <- time_call(do.call(function_name, settings))
  list(seconds = run$seconds - summary_seconds, draws = extract_group_draws(run$value))
}

commands <- list(
  multiverse = time_mptmultiverse, refits = time_mptinr_refits, sampler = time_treebugs_sampler
)
result <- do.call(commands[[arguments[1]]], as.list(arguments[-1]))
max_rss_line <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
result$max_rss_mb <- as.numeric(gsub("\\D", "", max_rss_line)) / 1024
jsonlite::write_json(
  result, "result.json", auto_unbox = TRUE, digits = NA, dataframe = "columns", na = "null"
)
