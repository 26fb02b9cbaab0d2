# Pairwise rank tests, tests for trend, and MaxCombo.

source("tests/reference/common.R")
lung <- subset(shipped("lung"), !is.na(ph.ecog + inst) & ph.ecog < 3)
pbc <- subset(shipped("pbc"), !is.na(stage))

pairs <- function(name, groups, statistic) {
  chisq <- apply(combn(sort(unique(groups)), 2), 2, function(two) statistic(groups %in% two))
  p <- pchisq(chisq, 1, lower.tail = FALSE)
  keep(name, chisq, p, lapply(c("holm", "bonferroni", "BH", "none"), p.adjust, p = p))
}
model <- Surv(time, status) ~ ph.ecog + strata(inst)
pairs("pairs", lung$ph.ecog, function(rows) survdiff(model, lung[rows, ], rho = 1)$chisq)
pairs("gray pairs", pbc$stage, function(rows) {
  with(pbc[rows, ], cmprsk::cuminc(time, status, stage)$Tests["1", "stat"])
})

test <- survdiff(model, lung, rho = 0.5)
scores <- c(0, 1, 5)
keep("trend", sum(scores * rowSums(test$obs - test$exp))^2 / c(scores %*% test$var %*% scores))

# From the definition, with strata and delayed entry.
heart <- shipped("heart")
terms <- do.call(rbind, lapply(split(heart, heart$surgery), function(d) {
  times <- sort(unique(d$stop[d$event == 1]))
  count <- function(rows) sapply(times, function(t) sum(rows & d$start < t & d$stop >= t))
  die <- function(rows) sapply(times, function(t) sum(rows & d$event == 1 & d$stop == t))
  n <- count(TRUE); e <- die(TRUE); share <- count(d$transplant == 0) / n
  data.frame(s = c(1, head(cumprod(1 - e / n), -1)), excess = die(d$transplant == 0) - e * share,
             v = e * share * (1 - share) * (n - e) / pmax(n - 1, 1))
}))
w <- with(terms, cbind(1, 1 - s, s, s * (1 - s)))
v <- crossprod(w, w * terms$v)
z <- colSums(w * terms$excess) / sqrt(diag(v))
set.seed(1)
inside <- mvtnorm::pmvnorm(rep(-max(abs(z)), 4), rep(max(abs(z)), 4), corr = cov2cor(v), maxpts = 5e7, abseps = 1e-7)
keep("maxcombo", z, 1 - inside)

write_answers("rank_tests")
