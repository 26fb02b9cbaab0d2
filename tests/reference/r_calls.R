# R's answers for calls that take their variables from outside `data`, or use R's own options.

source("tests/reference/common.R")
lung <- shipped("lung")
veteran <- shipped("veteran")
Y <- with(lung, Surv(time, status))
X <- as.matrix(lung[c("age", "sex")])
U <- unname(X)
men <- lung$sex == 1
score <- c(0, 1, 3, 9)

# The test reads each formula from its name, and the coefficients' names from beside the values.
for (formula in c(
  'Y ~ age + sex',
  'Surv(lung$time, lung$status) ~ lung$age + lung[["sex"]] + log(lung[, "ph.karno"]) + lung[, 10]',
  'Y ~ X * wt.loss',
  'Y ~ ridge(X, theta = 5)',
  'Y ~ U + strata(lung$ph.ecog)',
  'Y ~ U[, 2] + as.matrix(lung[, c("age", "wt.loss")])',
  'Y[men] ~ lung$age[men] + lung[men, "wt.loss"] + lung[men, ]$ph.karno',
  'Surv(time[sex == 2], status[sex == 2]) ~ age[sex == 2]',
  'Y[-(1:20)] ~ X[-(1:20), ]',
  'Y[which(lung$age > 60), ] ~ sex[age > 60]',
  'Y ~ score[ph.ecog + 1] + offset(score[2] * sex)',
  'Y ~ I(age > mean(age[sex == 2])) + I(age > quantile(age)[2]) + ns(ph.karno, 2)[, 2]',
  'Y ~ rank(age) + rank(sex * age, ties.method = "min") + cbind(wt.loss, log(meal.cal))',
  'Y ~ rep(0:1, 114) + rep(1:3, each = 76) + rep(1:5, length.out = 228) + seq_along(age)',
  'Y ~ cut(age, seq(30, 90, length.out = 4)) + I(wt.loss > seq(0.1, by = 0.1, length.out = 50)[50])',
  'Surv(time, rep(1, nrow(lung))) ~ I(age / sum(age) * length(age)) + sign(wt.loss) + as.logical(sex - 1)'
)) {
  fit <- coxph(as.formula(formula), lung)
  keep(formula, coef(fit), fit$n)
  answers[[formula]]$names <- I(names(coef(fit)))
}

for (type in c("kaplan", "fleming", "fh2")) {
  curves <- summary(survfit(Surv(time, status) ~ 1, veteran, type = type), times = c(10, 100))
  keep(type, curves$surv, curves$std.err)
}
near <- transform(veteran, time = ceiling(time / 30) + seq_along(time) %% 3 * 1e-12)
keep("timefix", coef(coxph(Surv(time, status) ~ karno, near, timefix = FALSE)))

write_answers("r_calls")
