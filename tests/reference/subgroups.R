# Subgroup analyses, reverse Kaplan-Meier curves and contrasts at fixed times.

source("tests/reference/common.R")
colon <- shipped("colon")
deaths <- subset(colon, etype == 2)
deaths$rx <- factor(deaths$rx, c("Obs", "Lev", "Lev+5FU"))
two <- transform(subset(deaths, rx != "Lev"), treated = as.numeric(rx != "Obs"))

analysis <- function(name, fitter, others, by, wald = FALSE, data = two) {
  model <- function(rows, more = "") {
    suppressWarnings(fitter(as.formula(paste("Surv(time, status) ~ treated +", others, more)), rows))
  }
  data$by <- factor(eval(str2lang(by), data))
  known <- subset(data, !is.na(by))
  row <- function(rows) {
    fit <- model(rows)
    c(nrow(rows), sum(rows$status), exp(c(coef(fit)["treated"], confint.default(fit)["treated", ])))
  }
  larger <- model(known, "+ treated * by")
  k <- grep("^treated:", names(coef(larger)))
  statistic <- if (wald) coef(larger)[k] %*% solve(vcov(larger)[k, k], coef(larger)[k]) else
    2 * (larger$loglik[2] - model(known, "+ by")$loglik[2])
  rows <- t(sapply(c(list(data), split(known, known$by)), row))
  keep(name, rows, pchisq(statistic, length(k), lower.tail = FALSE))
}
analysis("numeric covariate", coxph, "age + differ", "differ", data = subset(two, !is.na(differ)))
analysis("missing values", coxph, "age", "differ")
analysis("strata", coxph, "age + strata(sex)", "sex")
analysis("expression", coxph, "age + factor(extent)", "cut(age, c(0, 55, 65, Inf))")
analysis("survreg", survreg, "age + sex", "sex")
analysis("sampling weights", function(f, rows) coxph(f, rows, weights = age / 50, robust = TRUE), "sex", "differ", TRUE)
analysis("clusters", coxph, "sex + cluster(id %/% 7)", "age > 65", TRUE)

reverse <- function(name, curves, times) {
  keep(name, with(summary(curves, times = times), cbind(n.risk, surv, std.err)), do.call(cbind, quantile(curves, 0.5)))
}
reverse("reverse", survfit(Surv(time, 1 - status) ~ rx, deaths), c(2000, 2500))
reverse("reverse clusters", survfit(Surv(time, 1 - status) ~ trt, shipped("diabetic"), cluster = id), c(40, 60))
reverse("reverse competing", survfit(Surv(time, status == 0) ~ 1, shipped("pbc")), c(1000, 3000))

at <- summary(survfit(Surv(time, status) ~ rx, deaths), times = c(365, 1826))
first <- c(1, 2, 1, 2)
wald <- function(b, se, back) cbind(back(b), back(b - qnorm(0.975) * se), back(b + qnorm(0.975) * se), 2 * pnorm(-abs(b / se)))
with(at, keep("difference", wald(surv[3:6] - surv[first], sqrt(std.err[3:6]^2 + std.err[first]^2), identity)))
relative <- (at$std.err / at$surv)^2
keep("ratio", wald(log(at$surv[3:6] / at$surv[first]), sqrt(relative[3:6] + relative[first]), exp))

write_answers("subgroups")
