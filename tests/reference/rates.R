# Person-years, expected survival and life tables.

source("tests/reference/common.R")
mgus2 <- shipped("mgus2")
heart <- shipped("heart")

cells <- function(p, parts) {
  table <- sapply(p[parts], function(x) c(aperm(as.array(x))))
  table[table[, "pyears"] > 0, ]
}
counted <- c("pyears", "n", "event")

p <- pyears(Surv(futime, death) ~ tcut(age, c(50, 60, 75, 90), scale = 12) + sex + tcut(dxyr * 12, c(1970, 1985, 1995) * 12), mgus2, scale = 12)
table <- cells(p, counted)
exact <- t(apply(table, 1, function(x) 1000 * poisson.test(x["event"], x["pyears"], conf.level = 0.9)$conf.int))
keep("bands", table)
keep("exact", exact, p$offtable)
keep("start stop", cells(pyears(Surv(start, stop, event) ~ surgery + tcut(0 * age, c(0, 30, 100, 365)), heart, scale = 1), counted))
keep("weighted", cells(pyears(Surv(futime, death) ~ sex + tcut(age * 12, c(0, 70, 130) * 12), mgus2, weights = age / 70, scale = 12), counted))
instant <- data.frame(time = c(0, 0, 0, 15, 4), status = c(1, 1, 0, 1, 0), x = c(0, 10, 5, 5, 2))
keep("no follow-up", cells(suppressWarnings(pyears(Surv(time, status) ~ tcut(x, c(0, 10, 20)), instant, scale = 1)), counted))

# The cohort runs off the table's last age, first year and last year.
axes <- list(age = 0:95, year = 1970:1995, sex = c("F", "M"))
rates <- array(with(expand.grid(axes), exp(-9.5 + 0.085 * age - 0.02 * (year - 1970) + 0.4 * (sex == "M"))), lengths(axes), axes)
rates <- structure(rates, type = c(2, 2, 1), cutpoints = list(axes$age, axes$year, NULL), class = "ratetable")
mgus2 <- transform(mgus2, year = dxyr + 0.3)
p <- pyears(Surv(futime / 12, death) ~ sex + tcut(age, c(40, 70, 85, 130)), mgus2, scale = 1, ratetable = rates)
table <- cells(p, c("pyears", "event", "expected"))
smr <- function(event, expected) with(poisson.test(event, expected), c(estimate, conf.int))
keep("smr", table[, "expected"], t(mapply(smr, table[, "event"], table[, "expected"])), smr(sum(p$event), sum(p$expected)))
late <- subset(mgus2, futime > 6)
keep("late entry", pyears(Surv(rep(0.5, nrow(late)), futime / 12, death) ~ sex, late, scale = 1, ratetable = rates)$expected)
keep("ederer", t(survexp(~sex, mgus2, times = c(0.25, 1, 7.7, 30), method = "ederer", ratetable = rates)$surv))

# KMsurv gives survival at the left end of each interval.
breaks <- c(0, 12, 24, 60, 120, 240)
count <- function(status) with(mgus2, tabulate(findInterval(futime[death == status], breaks), length(breaks)))
a <- KMsurv::lifetab(c(breaks, NA), nrow(mgus2), count(0), count(1))
keep("actuarial", a[-6, c("nsubs", "nevent", "nlost")], a[-1, c("surv", "se.surv")])
keep("actuarial hazard", a[-6, c("hazard", "se.hazard")])

write_answers("rates")
