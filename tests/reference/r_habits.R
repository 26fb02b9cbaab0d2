# R's answers for older or abbreviated spellings that are still common in scripts.

source("tests/reference/common.R")
lung <- shipped("lung")
veteran <- shipped("veteran")

fit <- coxph(Surv(time, status) ~ age + sex + strata(ph.ecog), lung, na.action = na.omit)
keep("rank", cox.zph(fit, transform = rank, global = TRUE)$table)
keep("late", cox.zph(fit, transform = function(t) as.numeric(t > median(t)))$table)

few <- veteran[c("time", "status", "karno")]
once <- survSplit(few, cut = c(30, 90), end = "time", event = "status", start = "from", id = "id")
twice <- survSplit(data = once, cut = 60, end = "time", event = "status", start = "from")
keep("split once", once)
answers[["split once"]]$names <- I(names(once))
keep("split twice", twice)
answers[["split twice"]]$names <- I(names(twice))

fit <- survreg(Surv(time, status) ~ karno, veteran)
keep("linear", predict(fit, data.frame(karno = c(30, 80)), type = "linear", se = TRUE))
keep("braces", coef(coxph(Surv(time, status) ~ {karno + age}, veteran, subset = {{trt == 1} & {age > 40}})))

curves <- survfit(Surv(time, status) ~ trt, veteran)
keep("rmean", summary(curves)$table[, c("rmean", "se(rmean)")])
keep("error of the log", curves$std.err[curves$surv > 0])

write_answers("r_habits")
