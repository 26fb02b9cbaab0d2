# The gamma and generalized F families by flexsurv, in its own parameters.

source(file.path("tests", "reference", "common.R"))
suppressMessages(library(flexsurv))

lung <- transform(shipped("lung"), t = time / 365, dead = status == 2, w = 1 + age %% 3)
lung <- transform(lung, entry = t * (age %% 2) / 3, l = floor(12 * t) / 12, r = ifelse(dead, ceiling(12 * t) / 12, NA))
lung$l[lung$l == 0] <- NA
lung <- subset(lung, dead | !is.na(l))
responses <- list(right = Surv(t, dead) ~ sex, late = Surv(entry, t, dead) ~ sex, interval = Surv(l, r, type = "interval2") ~ sex)
new <- data.frame(sex = 1:2)

for (dist in c("gamma", "genf")) for (name in names(responses)) {
  f <- flexsurvreg(responses[[name]], data = lung, weights = w, dist = dist,
                   control = list(reltol = 1e-16, maxit = 2000, ndeps = rep(2e-4, if (dist == "gamma") 3 else 5)))
  # The gamma's equation is of the log rate, which is minus the log scale.
  order <- if (dist == "gamma") c(2, 3, 1) else c(1, 5, 2, 3, 4)
  sign <- if (dist == "gamma") c(-1, -1, 1) else 1
  at <- function(kind, ...) summary(f, new, type = kind, ci = FALSE, tidy = TRUE, ...)$est
  keep(paste(dist, name, "loglik"), f$loglik)
  keep(paste(dist, name, "estimates"), sign * f$res.t[order, "est"], f$res.t[order, "se"])
  keep(paste(dist, name, "predictions"), at("survival", t = c(.5, 2)), at("hazard", t = c(.5, 2)), at("quantile", quantiles = c(.1, .9)))
}

write_answers("gamma_genf")
