# Influence values and pseudo-values of Kaplan-Meier, competing-risks and multi-state curves.
source("tests/reference/common.R")

lung <- shipped("lung")
mgus <- shipped("mgus1")
mgus$event <- factor(mgus$event, c("censor", "pcm", "death"))
# Nobody is censored in the early years, where pseudo-values would just be the outcomes.
mgus$event[mgus$event == "death" & mgus$id %% 3 == 0] <- "censor"
first <- subset(mgus, start == 0)
plain <- survfit(Surv(time, status) ~ sex, lung)
competing <- survfit(Surv(stop, event) ~ 1, first)
states <- survfit(Surv(start, stop, event) ~ 1, mgus, id = id)

for (verb in c("residuals", "pseudo")) for (type in c("pstate", "cumhaz", "rmst")) {
  of <- function(curves, times, ...) get(verb)(curves, times = times, type = type, ...)
  hazard <- type == "cumhaz"
  keep(paste(verb, type, "plain"), of(plain, c(180, 365)))
  keep(paste(verb, type, "competing"), of(competing, c(2000, 6000))[, if (hazard) 1 else 2, ])
  keep(paste(verb, type, "states"), of(states, c(2000, 6000), collapse = TRUE)[, if (hazard) "2:3" else "pcm", ])
}
write_answers("pseudo")
