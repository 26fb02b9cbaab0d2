# Spline bases, contrasts and the knots of rcs(), for tests/formula/test_bases.py.

source("tests/reference/common.R")
suppressMessages(library(rms))
contr.sdif <- MASS::contr.sdif
lung <- shipped("lung")
veteran <- shipped("veteran")
lung$grade <- factor(lung$ph.ecog)
full <- cbind(a = c(1, 1, -1, -1), b = c(1, -1, 0, 0), c = c(0, 0, 2, -2))
two <- full[, 1:2]

terms <- c(
  "rcs(age)", "rcs(log(meal.cal), 3)", "rcs(wt.loss, parms = 7)", "rcs(age, c(70, 50, 60)):sex",
  "pol(age)", "pol(wt.loss, 3)", "lsp(wt.loss, c(0, 10))", "catg(ph.ecog)",
  "nsk(age)", "nsk(meal.cal, 4)", "nsk(age, 4, intercept = TRUE)", "nsk(age, 3, b = 0.2)",
  "nsk(age, knots = c(40, 60, 60))", "nsk(age, df = 3, Boundary.knots = TRUE)",
  "nsk(age, knots = c(50, 60, 70), Boundary.knots = FALSE)",
  "nsk(age, knots = c(50, 60), Boundary.knots = c(55, 80))",
  "bs(age, knots = c(60, 60, 65))", "bs(wt.loss, 5, degree = 2, intercept = TRUE)",
  "poly(age + 1950, 6)", "I(sex * ns(age, 2))", "I(ns(age, 2)/2 - poly(age, 2))",
  "C(grade, contr.sdif)", "C(grade, contr.sdif(4))", "C(grade, full)", "C(grade, two)",
  "C(grade, c(1, 2, 3, 5))", "C(grade, full) * age"
)
for (term in terms) {
  x <- model.matrix(reformulate(term), model.frame(reformulate(term), lung, na.action = na.omit))
  keep(term, x[, -1])
  answers[[term]]$names <- I(colnames(x)[-1])
}
answers$terms <- I(terms)

x <- seq(20, 100, by = 5)
keep("bs beyond", suppressWarnings(bs(x, df = 6, Boundary.knots = c(30, 85)))[, ])
keep("rcs beyond", rcspline.eval(c(-500, 10, 61, 95, 500), rcspline.eval(lung$age, knots.only = TRUE), inclx = TRUE))

samples <- list(
  plain = (1:150)^2, small = (1:99)^2, tiny = (1:12)^2, low = c(rep(0, 30), (1:141)^2),
  low_small = c(rep(0, 80), (1:41)^2), high = c((1:41)^2, rep(2000, 20)),
  both = c(rep(0, 30), (1:41)^2, rep(2000, 20)), middle = c(rep(0, 30), 1:100, rep(40, 30)),
  just_heaped = c(rep(0, 10), 1:190), nearly_heaped = c(rep(0, 9), 1:191), few = rep(1:6, 20)
)
knots <- function(x) lapply(3:7, function(k) suppressWarnings(rcspline.eval(x, nk = k, knots.only = TRUE)))
answers$knots <- unname(lapply(samples, function(x) {
  runs <- rle(sort(x))
  list(values = runs$values, counts = runs$lengths, knots = knots(x))
}))

in_time <- c(
  "x * ns(t, knots = c(50, 150), Boundary.knots = c(1, 500))",
  "x * bs(t, knots = 100, degree = 2, Boundary.knots = c(1, 999))",
  "x * nsk(t, knots = c(10, 100, 300), Boundary.knots = FALSE)", "x * rcs(t, c(10, 100, 300))"
)
for (text in in_time) {
  fit <- coxph(Surv(time, status) ~ trt + tt(karno), veteran, tt = function(x, t, ...) unclass(eval(str2lang(text))))
  keep(text, coef(fit), sqrt(diag(vcov(fit))))
  answers[[text]]$names <- I(names(coef(fit)))
}
answers$in_time <- I(in_time)

write_answers("bases")
