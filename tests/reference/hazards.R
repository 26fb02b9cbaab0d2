# Smoothed hazards: kernel sums of survfit's increments, and muhaz away from the boundaries.
source("tests/reference/common.R")
K <- function(t, s, b) 0.75 * pmax(1 - (outer(t, s, "-") / b)^2, 0) / b
lung <- shipped("lung")
at <- c(150, 300, 450)

s <- survfit(Surv(time, status) ~ 1, lung)
keep("curve", K(at, s$time, 100) %*% diff(c(0, s$cumhaz)),
     sqrt(K(at, s$time, 100)^2 %*% diff(c(0, s$std.chaz^2))))

known <- subset(lung, !is.na(inst))
s <- survfit(Surv(time, status) ~ 1, known, weights = age / 60, cluster = inst, influence = TRUE)
influence <- K(at, s$time, 100) %*% diff(rbind(0, t(s$influence.chaz)))
keep("clusters", K(at, s$time, 100) %*% diff(c(0, s$cumhaz)), sqrt(rowSums(influence^2)))

s <- survfit(coxph(Surv(time, status) ~ age + strata(sex), lung), data.frame(age = 70))[2]
keep("cox", K(at, s$time, 100) %*% diff(c(0, s$cumhaz)))

# muhaz counts tied events one by one, so the ties are broken first.
untied <- lung$time + seq_len(nrow(lung)) / 1000
m <- muhaz::muhaz(untied, lung$status - 1, bw.method = "global", bw.grid = 100, b.cor = "none",
                  min.time = 0, max.time = 450, n.est.grid = 4)
keep("muhaz", m$haz.est[-1])
write_answers("hazards")
