# Contrasts and pooled fits, from survival 3.8, mice 3.19 and mitml 0.4.

source("tests/reference/common.R")
lung <- shipped("lung")
veteran <- shipped("veteran")
pbc <- shipped("pbc")

# A log ratio is a difference of linear predictors. The columns are the ratio and the log's se.
linear <- function(weights, fit, offset = 0) {
  cbind(exp(weights %*% coef(fit) + offset), sqrt(rowSums(weights %*% vcov(fit) * weights)))
}
between <- function(fit, a, b) model.matrix(fit, data = a) - model.matrix(fit, data = b)

fit <- coxph(Surv(time, status) ~ ns(age, 3) * sex + ph.karno + cluster(inst), lung)
at <- function(age, sex) data.frame(age = age, sex = sex, ph.karno = 80)
keep("spline by sex, robust", linear(between(fit, at(c(45, 60, 75), 2), at(rep(55, 3), 1)), fit))

fit <- coxph(Surv(time, status) ~ pspline(age, theta = 0.8) + sex, lung)
keep("pspline", linear(between(fit, at(c(45, 75), 1), at(c(60, 60), 1)), fit))

fit <- coxph(Surv(time, status) ~ age + age:strata(sex) + offset(log(ph.karno)), lung)
keep("strata by covariate, offset", linear(rbind(c(10, 0), c(10, 10)), fit, log(90 / 60)))

fit <- coxph(Surv(time, status) ~ trt + karno + tt(karno), veteran, tt = function(x, t, ...) x * sqrt(t))
keep("tt", linear(20 * cbind(0, 1, sqrt(c(10, 200))), fit))

fit <- coxph(Surv(time, status == 2) ~ age + log(bili), pbc, robust = TRUE)  # as under competing risks
keep("second cause", linear(rbind(c(0, log(4))), fit))

# Other quantities, with the delta method on central differences.
delta <- function(fn, p, variance) {
  slopes <- sapply(seq_along(p), function(j) {
    step <- 1e-4 * sqrt(variance[j, j]) * (seq_along(p) == j)
    (fn(p + step) - fn(p - step)) / (2 * step[j])
  })
  slopes <- matrix(slopes, ncol = length(p))
  cbind(fn(p), sqrt(rowSums(slopes %*% variance * slopes)))
}
as_ratio <- function(x) cbind(exp(x[, 1]), x[, 2])

fit <- survreg(Surv(time, status) ~ sex + age, lung)
keep("Weibull hazard ratio", as_ratio(delta(function(p) -p[2] / exp(p[4]), c(coef(fit), log(fit$scale)), vcov(fit))))

fit <- survreg(Surv(time, status) ~ sex + age + strata(sex), lung)
p <- c(coef(fit), log(fit$scale))
gap <- function(fn) {
  of <- function(p, sex) fn(1 / exp(p[3 + sex]), exp(sum(p[1:3] * c(1, sex, 60))))
  delta(function(p) of(p, 2) - of(p, 1), p, vcov(fit))
}
times <- c(100, 500)
keep("two shapes, hr", as_ratio(gap(function(a, b) log(dweibull(times, a, b) / pweibull(times, a, b, FALSE)))))
keep("two shapes, median", gap(function(a, b) qweibull(0.5, a, b)))
keep("two shapes, survival", gap(function(a, b) pweibull(times, a, b, FALSE)))
keep("two shapes, rmst", gap(function(a, b) integrate(pweibull, 0, 500, a, b, FALSE, rel.tol = 1e-12)$value))

# The gaps are filled by a fixed rule, so that the tests can make the same data sets.
imputed <- function(k) {
  for (name in c("meal.cal", "wt.loss", "ph.ecog")) {
    gaps <- which(is.na(lung[[name]]))
    seen <- na.omit(lung[[name]])
    lung[gaps, name] <- seen[(gaps * k * 7) %% length(seen) + 1]
  }
  lung
}
fits_of <- function(formula, m = 6) lapply(seq_len(m), function(k) do.call(coxph, list(formula, imputed(k))))

fits <- fits_of(Surv(time, status) ~ sex + meal.cal + wt.loss + I(wt.loss^2))
pooled <- mice::pool(mice::as.mira(fits))
table <- summary(pooled, type = "all", conf.int = TRUE)
for (name in c("estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high", "df", "fmi")) {
  keep(paste("pool", name), table[[name]])
}
d1 <- function(formula, ...) mice::D1(mice::as.mira(fits), mice::as.mira(fits_of(formula)), ...)$result[1:4]
keep("D1 of three", d1(Surv(time, status) ~ sex))
keep("D1 of two", d1(Surv(time, status) ~ sex + meal.cal))

# With few imputations Reiter's df is undefined, but the statistic is the same.
few <- mitml::testModels(fits[1:3], fits_of(Surv(time, status) ~ sex + meal.cal, 3), method = "D1")
keep("D1 of two, three imputations", few$test[1:2])

# Each data set gives this spline other knots.
fits <- fits_of(Surv(time, status) ~ sex + ns(meal.cal, 3))
each <- sapply(fits, function(fit) {
  linear(between(fit, data.frame(sex = 1, meal.cal = 1400), data.frame(sex = 1, meal.cal = 600)), fit)
})
one <- mice::pool.scalar(log(each[1, ]), each[2, ]^2, n = fits[[1]]$nevent, k = 4)
limits <- one$qbar + c(-1, 1) * qt(0.975, one$df) * sqrt(one$t)
keep("pooled spline contrast", exp(one$qbar), sqrt(one$t), exp(limits), 2 * pt(-abs(one$qbar) / sqrt(one$t), one$df))

write_answers("effects")
