# R's answers for the rows of tables.

source("tests/reference/common.R")
veteran <- shipped("veteran")
veteran$celltype <- factor(veteran$celltype, c("squamous", "smallcell", "adeno", "large"))
pbc <- shipped("pbc")

rows <- function(fit, k) {
  b <- coef(fit)[k]
  V <- vcov(fit)[k, k, drop = FALSE]
  s <- sqrt(diag(V))
  joint <- pchisq(c(b %*% solve(V, b)), length(k), lower.tail = FALSE)
  cbind(exp(cbind(b, b - qnorm(0.975) * s, b + qnorm(0.975) * s)), 2 * pnorm(-abs(b / s)), joint)
}

fit <- coxph(Surv(time, status) ~ celltype + karno, veteran)
keep("cox", rbind(rows(fit, 1:3), rows(fit, 4)))
keep("counts", with(veteran, cbind(table(celltype), tapply(status, celltype, sum))))
fit <- coxph(Surv(time, status) ~ celltype, droplevels(subset(veteran, celltype != "squamous")))
keep("empty reference", rows(fit, 1:2))
keep("interaction", rows(coxph(Surv(time, status) ~ celltype * karno, veteran), 5:7))
keep("weibull", rows(survreg(Surv(time, status) ~ celltype, veteran), 2:4))

alone <- function(term) {
  formula <- as.formula(paste("Surv(time, status == 2) ~ strata(sex) +", term))
  rows(coxph(formula, subset(pbc, !is.na(chol)), weights = albumin, cluster = stage), 1)
}
keep("univariable", rbind(alone("age"), alone("chol")))
keep("causes", do.call(rbind, lapply(1:2, function(k) rows(coxph(Surv(time, status == k) ~ age, pbc), 1))))

curves <- survfit(Surv(time, status) ~ trt, veteran)
at <- summary(curves, times = c(30, 90))
keep("curves", cbind(summary(curves)$table[c(1, 1, 2, 2), c("records", "events")], at$surv, at$lower, at$upper))

write_answers("tables")
