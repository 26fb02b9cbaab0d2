# Firth's estimates and profile limits from their definitions: coxph gives the likelihood and its
# information at given coefficients, and optim and uniroot do the rest.

source(file.path("tests", "reference", "common.R"))

objective <- function(formula, data, ties, firth) {
  function(beta) {
    fit <- suppressWarnings(coxph(formula, data, weights = w, ties = ties, init = beta, iter.max = 0))
    fit$loglik[1] - firth * log(det(fit$var)) / 2
  }
}

climb <- function(loglik, start, unit, held = 0) {
  free <- seq_along(start) != held
  at <- function(step) replace(start, free, start[free] + step * unit[free])
  best <- optim(numeric(sum(free)), function(step) -loglik(at(step)), method = "BFGS",
                control = list(reltol = 1e-15, ndeps = rep(1e-4, sum(free))))
  list(beta = at(best$par), loglik = -best$value)
}

record <- function(name, formula, data, ties = "efron", firth = TRUE) {
  loglik <- objective(formula, data, ties, firth)
  errors <- function(...) sqrt(diag(suppressWarnings(coxph(formula, data, weights = w, ties = ties, iter.max = 0, ...))$var))
  top <- climb(loglik, 0 * errors(), errors())
  se <- errors(init = top$beta)
  deviance <- function(j, value) 2 * (top$loglik - climb(loglik, replace(top$beta, j, value), se, j)$loglik)
  limit <- function(j, side) {
    uniroot(function(v) deviance(j, v) - qchisq(0.95, 1), top$beta[j] + c(0, 4 * side * se[j]), tol = 1e-8)$root
  }
  each <- seq_along(se)
  keep(name, top$beta, se, sapply(each, limit, -1), sapply(each, limit, 1), sapply(each, deviance, 0),
       top$loglik, loglik(0 * se))
}

d <- transform(shipped("ovarian"), spared = as.numeric(age < 50 & rx == 2), t = ceiling(futime / 200), w = 1)
d$entry <- ifelse(d$t > 2 & d$ecog.ps == 2, 1, 0)
for (ties in c("efron", "breslow", "exact")) record(ties, Surv(t, fustat) ~ spared + age, d, ties)
record("everything", Surv(entry, t, fustat) ~ spared + age + strata(resid.ds) + offset(rx / 2), transform(d, w = ecog.ps))
record("unpenalised", Surv(t, fustat) ~ rx + age, d, firth = FALSE)
write_answers("firth")
