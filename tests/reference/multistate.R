# Multi-state curves and Cox models. This also writes the awkward histories that they use: with
# ties, recovery, relapses within a state, gaps, late entry, a mix of first states and no order.

source("tests/reference/common.R")
options(na.action = na.omit)

set.seed(4)
states <- c("well", "ill", "dead")
history <- function(id) {
  x <- round(rnorm(1), 2)
  own <- data.frame(id, x, g = sample(c("a", "b", "c"), 1), arm = id %% 2, site = id %% 13,
                    off = round(runif(1), 2), f = sample(3, 1), w = round(runif(1, 0.5, 3), 2))
  now <- sample(c(0, 0, 0, 1, 3), 1)
  state <- sample(states[c(1, 1, 2)], 1)
  rows <- NULL
  while (state != "dead" && now < 14) {
    stop <- min(14, now + 1 + rgeom(1, plogis(x / 2 - 1)))
    chances <- if (state == "well") c(2, 0, 5, 2) else c(2, 3, 2, 3)
    event <- if (stop == 14) "censor" else sample(c("censor", states), 1, prob = chances)
    rows <- rbind(rows, cbind(own, z = round(rnorm(1), 2), start = now, stop, state, event))
    if (event != "censor") state <- event
    now <- stop + 2 * (runif(1) < 0.1)
  }
  rows
}
d <- do.call(rbind, lapply(1:70, history))
d <- d[sample(nrow(d)), ]
write.csv(d, "tests/reference/multistate.csv", row.names = FALSE, quote = FALSE)
d$state <- factor(d$state, states)
d$event <- factor(d$event, c("censor", states))

curves <- function(name, fit, times) {
  found <- summary(fit, times = times)
  keep(name, found$pstate, found$std.err)
}
m <- shipped("mgus1")
m$event <- factor(m$event, c("censor", "pcm", "death"))
days <- c(1000, 4000, 9000)
curves("mgus", survfit(Surv(start, stop, event) ~ 1, m, id = id), days)
curves("mgus weights", survfit(Surv(start, stop, event) ~ 1, m, id = id, weights = age / 7), days)
curves("mgus p0", survfit(Surv(start, stop, event) ~ 1, m, id = id, p0 = c(0.6, 0.4, 0),
                          start.time = 900), days)
# R's curves refuse gaps, so these are of the rows of subjects who have none.
whole <- with(d, ave(stop, id, FUN = max) - ave(start, id, FUN = min) == ave(stop - start, id, FUN = sum))
keep("awkward", summary(survfit(Surv(start, stop, event) ~ 1, d[whole, ], id = id, istate = state),
                        times = c(2, 5, 9))$pstate)

model <- function(name, fit) keep(name, coef(fit), sqrt(diag(vcov(fit))), fit$loglik[2])
cox <- function(formula, ...) eval(substitute(
  coxph(formula, d, id = id, istate = state, ties = "efron", ...)
))
model("plain", cox(Surv(start, stop, event) ~ x + z))
model("interaction", cox(Surv(start, stop, event) ~ x * g))
model("strata", cox(Surv(start, stop, event) ~ x + strata(arm)))
model("weights", cox(Surv(start, stop, event) ~ x + z, weights = w))
model("common", cox(list(Surv(start, stop, event) ~ x, 0:"dead" ~ z / common)))
model("shared", cox(list(Surv(start, stop, event) ~ x, 1:3 + 2:3 ~ 1 / shared)))
model("shared, reversed", cox(list(Surv(start, stop, event) ~ x, 2:3 + 1:3 ~ 1 / shared)))
model("removed", cox(list(Surv(start, stop, event) ~ x + z, 1:2 ~ -z)))

fit <- coxph(Surv(start, stop, event) ~ age + sex, m, id = id, ties = "breslow")
keep("mgus cox curves",
     summary(survfit(fit, data.frame(age = 60, sex = "male")), times = days)$pstate[, 1, ])

write_answers("multistate")
