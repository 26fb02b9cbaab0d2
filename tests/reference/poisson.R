# Poisson regression by glm. The sandwich is built here from its definition.

source(file.path("tests", "reference", "common.R"))

doctors <- data.frame(
  d = c(32, 104, 206, 186, 102, 2, 12, 28, 28, 31),
  py = c(52407, 43248, 28612, 12663, 5317, 18790, 10673, 5710, 2585, 1462),
  smoke = rep(1:0, each = 5), age = letters[1:5], w = c(1, 2, 3, 1, 2, 3, 1, 2, 3, 1)
)
lung <- shipped("lung")
bladder <- shipped("bladder2")
fit <- function(formula, data, ...) do.call(glm, list(formula, poisson, data, epsilon = 1e-13, ...))
se <- function(f) sqrt(diag(vcov(f)))

record <- function(name, f) {
  keep(paste(name, "estimates"), coef(f), se(f))
  keep(paste(name, "fit"), logLik(f), AIC(f), deviance(f), f$null.deviance)
  for (type in c("deviance", "pearson", "working", "response")) keep(paste(name, type), residuals(f, type))
  for (type in c("link", "response")) keep(paste(name, "predicted", type), predict(f, type = type, se.fit = TRUE)[1:2])
}

rates <- d ~ smoke + age + offset(log(py))
record("grouped", f <- fit(rates, doctors))
record("frequencies", fit(rates, doctors, weights = doctors$w))
record("no intercept", fit(d ~ 0 + smoke + w + offset(log(py / 300)), doctors))
record("no offset", fit(d ~ smoke * w, doctors))
record("missing values", fit(status == 2 ~ ns(age, 2) + wt.loss + factor(sex) + offset(log(time)), lung))

keep("statistics", BIC(f), df.residual(f), sum(residuals(f, "pearson")^2) / df.residual(f))
with(predict(f, type = "terms", se.fit = TRUE), keep("terms", fit, se.fit))
keep("anova", anova(f)$Deviance[-1])
keep("drop1", drop1(f, test = "LRT")[-1, c("AIC", "LRT")])
keep("rate", predict(f, transform(doctors, py = 1000), "response", se.fit = TRUE)[1:2])

# confint() interpolates, so each limit is found exactly, with the coefficient held in the offset.
limit <- function(k, side) {
  x <- model.matrix(f)
  excess <- function(b) glm.fit(x[, -k], f$y, offset = f$offset + b * x[, k], family = poisson())$deviance - deviance(f) - qchisq(.95, 1)
  uniroot(excess, sort(coef(f)[k] + side * c(0, 4) * se(f)[k]), tol = 1e-12)$root
}
keep("profile", outer(seq_along(coef(f)), c(-1, 1), Vectorize(limit)))

sandwich <- function(f, by) sqrt(diag(crossprod(rowsum(model.matrix(f) * f$prior.weights * (f$y - fitted(f)), by) %*% vcov(f))))
recurrences <- event ~ rx + number + offset(log(stop - start))
f <- fit(recurrences, bladder)
keep("clusters", coef(f), sandwich(f, bladder$id))
keep("dfbeta", model.matrix(f) %*% vcov(f) * (f$y - fitted(f)))
f <- fit(recurrences, bladder, weights = 1 + bladder$size / 7)
keep("sampling weights", coef(f), sandwich(f, seq_len(nrow(bladder))))

write_answers("poisson")
