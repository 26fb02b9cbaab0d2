# R's predictions for the models in tests/saved, whose data tests/saved_models.py describes.

source("tests/reference/common.R")
d <- shipped("veteran")
row <- seq_len(nrow(d)) - 1
d <- transform(d, time = ceiling(time / 30), outcome = status * (1 + (row %% 3 == 0)),
               entry = 0.5 * (row %% 2), centre = row %% 20, set = row %/% 4,
               case = 1 * (row %% 4 == 0), weight = 1 + row %% 5 / 4)
new <- d[c(1, 2, 100), ]
times <- c(2, 6)

curves <- function(name, fit) {
  each <- lapply(1:3, function(k) summary(survfit(fit, new[k, ]), times = times))
  keep(name, lapply(each, `[[`, "surv"), lapply(each, `[[`, "std.err"))
}
curves("cox", coxph(Surv(time, status) ~ ns(karno, 2) + celltype + strata(trt), d))
curves("cox-robust", coxph(Surv(time, status) ~ karno + celltype + offset(age / 100), d,
                           cluster = centre, weights = weight))
curves("cox-counting", coxph(Surv(entry, time, status) ~ karno + celltype, d, ties = "breslow"))
curves("cox-penalised", coxph(Surv(time, status) ~ pspline(karno, theta = 0.6, nterm = 4) +
                                ridge(age, theta = 2), d))

medians <- function(name, fit) keep(name, predict(fit, new, "quantile", p = 0.5, se.fit = TRUE))
medians("survreg", survreg(Surv(time, status) ~ karno + celltype + strata(trt), d))
medians("survreg-t", survreg(Surv(time, status) ~ karno, d, dist = "t", parms = 5))
medians("survreg-loglogistic", survreg(Surv(time, status) ~ karno, d, dist = "loglogistic", scale = 0.6))

fit <- flexsurv::flexsurvreg(Surv(time, status) ~ karno, data = d, dist = "gompertz",
                             control = list(reltol = 1e-15, ndeps = rep(1e-6, 3), maxit = 5000))
keep("gompertz", lapply(summary(fit, new, t = times, ci = FALSE), `[[`, "est"))

x <- c("karno", "age")
risks <- predict(cmprsk::crr(d$time, d$outcome, d[x], gtol = 1e-10), as.matrix(new[x]))
keep("crr", t(risks[findInterval(times, risks[, 1]), -1]))

fit <- coxph(Surv(time, factor(outcome)) ~ karno + age, d, id = row, ties = "breslow")
keep("cause-specific", t(summary(survfit(fit, new), times = times)$pstate[, , 2]))

keep("clogit", as.matrix(new[x]) %*% coef(clogit(case ~ karno + age + strata(set), d)))
write_answers("saved")
