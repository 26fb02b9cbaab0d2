# Records R's measures of prediction. Needs survival, riskRegression, rms, cmprsk and jsonlite.
source("tests/reference/common.R")
Hist <- prodlim::Hist

gbsg <- transform(shipped("gbsg"), month = ceiling(rfstime / 30), w = 0.5 + pid %% 4 / 2, site = pid %% 40)
old <- subset(gbsg, pid %% 3 > 0)
new <- subset(gbsg, pid %% 3 == 0)
small <- coxph(Surv(month, status) ~ grade + hormon, old)
full <- coxph(Surv(month, status) ~ ns(age, 3) + log(nodes) + log1p(pgr), old)
pairs <- function(k) list(k$concordance, sqrt(k$var), colSums(rbind(k$count))[1:3])

for (timewt in c("n", "S", "S/G", "n/G2", "I")) {
  keep(paste("new", timewt), pairs(concordance(full, newdata = new, timewt = timewt, ymax = 60)))
  keep(paste("design", timewt), pairs(concordance(
    Surv(month, status) ~ nodes + strata(meno), gbsg, weights = w, cluster = site, timewt = timewt, reverse = TRUE)))
}
for (timewt in c("n", "S", "I")) {
  keep(paste("entry", timewt), pairs(concordance(Surv(start, stop, event) ~ age, shipped("heart"), cluster = id, timewt = timewt)))
}
k <- concordance(small, full, newdata = new)
keep("two models", cbind(k$concordance, sqrt(diag(k$var))), diff(k$concordance), sqrt(c(-1, 1) %*% k$var %*% c(-1, 1)))

scores <- function(name, risks, time, status, times) {
  s <- riskRegression::Score(risks, Hist(time, status) ~ 1, data.frame(time, status), times = times, cause = 1, summary = "ipa")
  ours <- function(x) subset(as.data.frame(x), model != "Null model")
  auc <- ours(s$AUC$score); brier <- ours(s$Brier$score)
  keep(paste(name, "estimates"), auc$AUC, brier$Brier, brier$IPA)
  keep(paste(name, "errors"), auc$se, brier$se, ours(s$AUC$contrasts)$se, subset(ours(s$Brier$contrasts), reference != "Null model")$se)
}
risk <- function(fit, data, times) t(1 - summary(survfit(fit, data), times = times)$surv)
scores("cox", list(small = risk(small, new, c(24, 48)), full = risk(full, new, c(24, 48))), new$month, new$status, c(24, 48))
pbc <- transform(shipped("pbc"), code = c(0, 2, 1)[status + 1])
scores("causes", with(pbc, list(age = cbind(age / 400, age / 200), bili = cbind(bili / 60, bili / 30))), pbc$time, pbc$code, c(1000, 2500))

# Calibration, from its definition.
p <- c(risk(full, new, 48)); x <- log(-log(1 - p)); knots <- quantile(x, c(0.1, 0.5, 0.9))
cut <- data.frame(x, time = pmin(new$month, 48), status = new$status * (new$month <= 48))
line <- coxph(Surv(time, status) ~ x, cut)
gaps <- abs(c(risk(coxph(Surv(time, status) ~ rms::rcs(x, knots), cut), cut, 48)) - p)
observed <- function(rows) 1 - summary(survfit(Surv(month, status) ~ 1, new[rows, ]), times = 48)$surv
keep("calibration", observed(TRUE) / mean(p), coef(line), mean(gaps), quantile(gaps, c(0.5, 0.9)), sqrt(line$var))
keep("net benefit", sapply(c(0.2, 0.4, 0.6), function(at) mean(p > at) * (observed(p > at) - (1 - observed(p > at)) * at / (1 - at))))

set.seed(1)
v <- rms::validate(rms::cph(Surv(time, status) ~ karno + age + prior + diagtime + celltype, shipped("veteran"), x = TRUE, y = TRUE), B = 5000)
keep("optimism", v["Dxy", "optimism"] / 2, v["Slope", "optimism"])

write_answers("prognosis")
