# drop1, add1 and step.

source("tests/reference/common.R")
lung <- shipped("lung")
veteran <- shipped("veteran")
veteran$celltype <- factor(veteran$celltype, c("squamous", "smallcell", "adeno", "large"))
options(na.action = na.omit)

complete <- subset(lung, !is.na(ph.ecog + meal.cal + wt.loss))
fit <- coxph(Surv(time, status) ~ age * sex + ph.ecog + meal.cal + ns(wt.loss, knots = 5, Boundary.knots = c(-20, 60)), complete)
keep("drop1 cox", drop1(fit, test = "Chisq"))
fit <- survreg(Surv(time, status) ~ karno + celltype * trt + age, veteran, dist = "lognormal")
keep("drop1 survreg", drop1(fit, test = "Chisq", k = 3))
fit <- survreg(Surv(time, status) ~ celltype + factor(prior) + karno - 1, veteran)
keep("drop1 recoded", drop1(fit, test = "Chisq"))
fit <- coxph(Surv(time, status) ~ karno + age + strata(trt), veteran)
keep("add1 cox", add1(fit, ~ . + celltype * prior + karno:age, test = "Chisq"))

path <- function(name, chosen) {
  keep(name, chosen$anova$AIC, coef(chosen))
  answers[[name]]$names <<- I(names(coef(chosen)))
}
fit <- coxph(Surv(time, status) ~ age + sex + ph.ecog + meal.cal + wt.loss, complete)
path("step backward", step(fit, trace = 0))
path("step lower", step(fit, list(lower = ~meal.cal, upper = ~ .^2), k = 3, trace = 0))
fit <- coxph(Surv(time, status) ~ age, veteran)
path("step both", step(fit, ~ (trt + prior + celltype + karno)^2 + age, trace = 0))
fit <- survreg(Surv(time, status) ~ 1, veteran)
path("step forward", step(fit, ~ (trt + prior + celltype + karno)^2, direction = "forward", trace = 0))

write_answers("terms")
