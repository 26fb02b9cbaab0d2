# R's survcheck(), for tests/multistate/test_survcheck.py.

source("tests/reference/common.R")

record <- function(name, check) {
  print(check)
  keep(paste(name, "transitions"), unclass(check$transitions))
  keep(paste(name, "visits"), unclass(check$events))
  keep(paste(name, "istate"), as.integer(check$istate))
}

mgus1 <- shipped("mgus1")
mgus1$event <- factor(mgus1$event, c("censor", "pcm", "death"))
record("mgus1", survcheck(Surv(start, stop, event) ~ 1, mgus1, id = id))
record("bladder2", survcheck(Surv(start, stop, event) ~ 1, shipped("bladder2"), id = id))

faulty <- data.frame(
  id = rep(1:6, each = 2),
  start = c(0, 2, 0, 5, 0, 6, 0, 4, 0, 2, 0, 3),
  stop = c(3, 8, 4, 9, 5, 7, 4, 10, 2, 6, 3, 5),
  now = c("well", "ill", "well", "ill", "well", "ill", "well", "well", "well", "ill", "ill", "ill"),
  event = factor(c(1, 2, 1, 0, 0, 2, 1, 0, 1, 2, 0, 0), 0:2, c("censor", "ill", "dead"))
)
check <- survcheck(Surv(start, stop, event) ~ 1, faulty, id = id, istate = now)
record("faulty", check)
keep("faulty rows", check$overlap$row, check$gap$row, check$jump$row, check$teleport$row)

write_answers("survcheck")
