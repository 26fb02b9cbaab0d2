# Writes smoothing.json: Rscript tests/reference/smoothing.R

source("tests/reference/common.R")
regress <- function(formula, data, ...) {
  do.call(survreg, list(as.formula(formula), data, rel.tolerance = 1e-13, maxiter = 200, ...))
}
cox <- function(formula, data) {
  coxph(as.formula(formula), data, eps = 1e-11, toler.chol = 1e-13, iter.max = 100)
}
summarise <- function(f) list(coef(f), log(f$scale), sqrt(diag(f$var)), f$loglik[2], f$df)

for (dist in c("weibull", "lognormal", "loglogistic", "gaussian", "logistic", "t")) {
  theta <- if (dist %in% c("gaussian", "logistic", "t")) 0.001 else 0.8
  f <- regress(sprintf("Surv(time, status) ~ sex + pspline(age, theta = %g)", theta), lung, dist = dist)
  keep(dist, summarise(f))
}
f <- regress("Surv(time, status) ~ sex + pspline(age, theta = 0.8)", lung, dist = "exponential")
keep("exponential", coef(f), sqrt(diag(f$var)), f$loglik[2], f$df)
f <- regress("Surv(time, status) ~ ridge(age, ph.ecog, theta = 100) + strata(sex)", lung)
keep("strata", summarise(f))
veteran$w <- rep(1:3, length.out = nrow(veteran))
f <- regress("Surv(time, status) ~ trt + pspline(karno, theta = 0.7) + offset(age / 100)", veteran, weights = veteran$w)
keep("weighted", summarise(f))
lung$l <- with(lung, ifelse(status == 1, time, ifelse(time < 60, NA, time - 50)))
lung$r <- with(lung, ifelse(status == 1, NA, time + 20))
f <- regress("Surv(l, r, type = 'interval2') ~ sex + pspline(age, theta = 0.8)", lung, dist = "lognormal")
keep("interval", summarise(f))

f <- regress("Surv(time, status) ~ sex + pspline(age, theta = 0.8)", lung)
new <- data.frame(sex = c(1, 2, 1), age = c(30, 60, 90))
keep("lp", predict(f, new, type = "lp", se.fit = TRUE))
keep("median", predict(f, new, type = "quantile", p = 0.5, se.fit = TRUE))
keep("deviance", residuals(f, "deviance"))
keep("dfbeta", residuals(f, "dfbeta"))
keep("aic", AIC(f))
known <- lung[!is.na(lung$inst), ]
f <- regress("Surv(time, status) ~ sex + pspline(age, theta = 0.8)", known)
keep("clustered", sqrt(colSums(rowsum(residuals(f, "dfbeta"), known$inst)^2)))

# R's own searches stop early, so theta is found here from its fits at fixed values.
at <- function(theta) regress(sprintf("Surv(time, status) ~ sex + pspline(age, df = 2, nterm = 8, theta = %.15g)", theta), lung)
theta <- uniroot(function(theta) at(theta)$df[3] - 2, c(0.5, 0.999), tol = 1e-12)$root
keep("by df", summarise(at(theta)), theta)

least <- function(criterion, range) optimize(criterion, range, tol = 1e-9)$minimum
corrected <- function(df, events) (df + 1) / (1 - (df + 2) / events) - 1
fitters <- list(coxph = cox, survreg = regress)
for (name in names(fitters)) for (caic in c(FALSE, TRUE)) {
  at <- function(theta) {
    fitters[[name]](sprintf("Surv(time, status) ~ pspline(karno, nterm = 15, theta = %.15g)", theta), veteran)
  }
  df <- function(f) f$df[if (name == "coxph") 1 else 2]
  criterion <- function(theta) {
    f <- at(theta)
    (if (caic) corrected(df(f), 128) else df(f)) - f$loglik[2]
  }
  # The criterion has two dips.
  dips <- c(least(criterion, c(0.3, 0.93)), least(criterion, c(0.99, 0.99999)))
  theta <- dips[which.min(sapply(dips, criterion))]
  keep(paste(name, if (caic) "caic" else "aic"), theta, df(at(theta)), at(theta)$loglik[2])
}

for (dist in c("gamma", "gaussian")) {
  at <- function(theta) {
    cox(sprintf("Surv(time, status) ~ sex + age + frailty(id, dist = '%s', sparse = FALSE, theta = %.15g)", dist, theta), kidney)
  }
  record <- function(name, theta) {
    f <- at(theta)
    keep(paste(dist, name), theta, coef(f)[1:2], sqrt(diag(f$var))[1:2], f$df)
  }
  record("df", uniroot(function(theta) at(theta)$df[3] - 10, c(0.1, 1), tol = 1e-12)$root)
  record("aic", least(function(theta) with(at(theta), df[3] - loglik[2]), c(0.1, 3)))
}

write_answers("smoothing")
