# Records R's answers for tests/competing/test_fine_gray_rows.py. It needs cmprsk as well.
source("tests/reference/common.R")

d <- transform(
  shipped("mgus2"),
  etime = ifelse(pstat == 1, ptime, futime), cause = ifelse(pstat == 1, 1, 2 * death)
)
d <- transform(
  d,
  state = factor(cause, 0:2, c("censor", "pcm", "death")), entry = floor(etime * (id %% 3) / 4)
)
new <- data.frame(age = 70, sex = "M")
times <- c(12, 60, 240)
weighted <- function(rhs, long, ...) {
  formula <- reformulate(rhs, "Surv(fgstart, fgstop, fgstatus)")
  coxph(formula, long, weights = fgwt, ties = "breslow", robust = FALSE, eps = 1e-11,
        toler.chol = 1e-13, ...)
}

# Entries, censorings and events are all tied with one another.
long <- finegray(Surv(entry, etime, state) ~ ., d, id = id, etype = "pcm")
fit <- weighted(c("age", "sex"), long, model = TRUE)
keep("late", coef(fit), vcov(fit), fit$loglik[2], 1 - summary(survfit(fit, new), times)$surv)
keep("late martingale", tapply(residuals(fit) * long$fgwt, factor(long$id, d$id), sum, default = 0))

# Each stratum is expanded by itself, so that it has its own curves of entry and censoring.
by_sex <- lapply(split(d, d$sex), function(part) {
  finegray(Surv(entry, etime, state) ~ ., part, id = id, etype = "pcm")
})
keep("late strata", coef(weighted(c("age", "strata(sex)"), do.call(rbind, by_sex))))

pieces <- survSplit(Surv(entry, etime, state) ~ ., d, cut = c(24, 100))
pieces$stage <- with(pieces, findInterval(entry, c(24, 100)) * (id %% 2))
long <- finegray(Surv(entry, etime, state) ~ ., pieces, id = id, etype = "pcm")
keep("rows", coef(weighted(c("age", "stage"), long)))

long <- finegray(Surv(entry, etime, state) ~ ., d, id = id, etype = "pcm")
long <- survSplit(Surv(fgstart, fgstop, fgstatus) ~ ., long, cut = unique(d$etime[d$cause == 1]))
long$varying <- long$age * log(long$fgstop)
keep("late tt", coef(weighted(c("age", "sex", "varying"), long)))

fit <- with(d, cmprsk::crr(
  etime, cause, cbind(age, sex == "M"), cbind(age, sex == "M"), function(t) cbind(log(t), t / 100),
  gtol = 1e-12, maxiter = 50
))
curve <- predict(fit, c(70, 1), c(70, 1))
keep("tt", fit$coef, fit$var, fit$loglik, curve[findInterval(times, curve[, 1]), 2])
keep("tt schoenfeld", fit$res)

write_answers("fine_gray_rows")
