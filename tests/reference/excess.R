# Relative survival by flexsurv, and time-varying spline effects by rstpm2.
source("tests/reference/common.R")
suppressMessages({library(flexsurv); library(rstpm2)})

d <- transform(shipped("mgus2"), t = futime / 12, rate = exp(-10.3 + 0.09 * (age + futime / 12)))
d$entry <- ifelse(d$id %% 2 == 0, d$t / 4, 0)
d <- d[rep(seq_len(nrow(d)), 1 + d$id %% 3), ]
# With delayed entry and bhazard, flexsurv's own search stops 5.7 short of its likelihood's maximum.
loglik <- function(p) flexsurvreg(Surv(entry, t, death) ~ sex, data = d, bhazard = rate, dist = "weibullPH",
                                  inits = c(exp(p[1:2]), p[3]), fixedpars = TRUE)$loglik
p <- optim(c(-0.5, -2, 0.5), loglik, control = list(fnscale = -1, reltol = 1e-15))$par
keep("bhazard loglik", loglik(p))
keep("bhazard", p[3], sqrt(solve(-numDeriv::hessian(loglik, p))[3, 3]),
     pweibullPH(c(1, 10), exp(p[1]), exp(p[2] + p[3]), lower.tail = FALSE))

d <- transform(shipped("gbsg"), t = rfstime / 365.25)
new <- data.frame(hormon = rep(0:1, each = 3), nodes = 3, t = c(1, 3, 5))
for (link in c("PH", "PO")) {
  f <- stpm2(Surv(t, status) ~ hormon + nodes, d, df = 3, tvc = list(hormon = 2, nodes = 1),
             link.type = link, control = list(reltol.final = 1e-15))
  keep(paste("tvc loglik", link), -f@min)
  keep(paste("tvc", link), predict(f, new, "surv"), predict(f, new, "hazard"))
}
write_answers("excess")
