# The p-values and hazard ratios that plots of curves quote.

source("tests/reference/common.R")
suppressMessages(library(cmprsk))

ratios <- function(fit) exp(cbind(coef(fit), confint(fit)))
quoted <- function(name, formula, data) {
  keep(name, survdiff(formula, data)$pvalue, ratios(coxph(formula, data)))
}
robust <- function(name, fit) keep(name, summary(fit)$robscore["pvalue"], ratios(fit))

lung <- transform(shipped("lung"), w = 1 + age %% 3)
veteran <- shipped("veteran")
veteran$celltype <- factor(veteran$celltype, c("squamous", "smallcell", "adeno", "large"))
quoted("groups", Surv(time, status) ~ celltype, veteran)
quoted("strata", Surv(time, status) ~ celltype + strata(trt), veteran)
quoted("only strata", Surv(time, status) ~ sex, lung)
some <- subset(veteran, celltype %in% c("adeno", "squamous"))
some$celltype <- factor(some$celltype, c("adeno", "squamous"))
quoted("selected", Surv(time, status) ~ celltype, some)
quoted("selected strata", Surv(time, status) ~ celltype + strata(trt), some)
quoted("start_time", Surv(time, status) ~ sex, subset(lung, time >= 180))
repeated <- survdiff(Surv(time, status) ~ sex, lung[rep(seq_len(nrow(lung)), lung$w), ])
keep("frequencies", repeated$pvalue, ratios(coxph(Surv(time, status) ~ sex, lung, weights = w)))
robust("sampling", coxph(Surv(time, status) ~ sex, lung, weights = w / 7, robust = TRUE))
robust("clusters", coxph(Surv(time, status) ~ trt, shipped("diabetic"), cluster = id))

# survdiff takes no delayed entry. With no tied times, the score test is the log-rank test.
late <- transform(lung, time = time + seq_along(time) / 1000, entry = floor(time / 3) * age %% 2)
fit <- coxph(Surv(entry, time, status) ~ sex, late)
keep("entry", summary(fit)$sctest["pvalue"], ratios(fit))

pbc <- shipped("pbc")
pbc$id <- seq_len(nrow(pbc))
gray <- cuminc(pbc$time, pbc$status, pbc$edema)$Tests["2", "pv"]
keep("incidence", gray, ratios(coxph(Surv(time, status == 2) ~ factor(edema), pbc, cluster = id)))

fit <- coxph(Surv(time, status) ~ sex + age, lung)
keep("model", summary(fit)$coefficients["sex", "Pr(>|z|)"], ratios(fit)["sex", ])

write_answers("plots")
