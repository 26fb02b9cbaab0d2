# glmnet's answers, for tests/cox/test_coxnet.py. This needs glmnet 5, which has Efron's method.

source("tests/reference/common.R")
library(glmnet)

tight <- list(thresh = 1e-11, maxit = 1e6)
veteran <- shipped("veteran")
X <- model.matrix(~ trt + I(celltype == "adeno") + karno + diagtime + age + prior, veteran)[, -1]
y <- Surv(veteran$time, veteran$status)
for (ties in c("efron", "breslow")) for (alpha in c(1, 0.4, 0)) {
  fit <- glmnet(X, y, "cox", alpha = alpha, lambda = 0.05, cox.ties = ties, control = tight)
  keep(paste(ties, alpha), as.numeric(coef(fit)))
}
keep("penalties", glmnet(X, y, "cox", alpha = 0.4, cox.ties = "efron")$lambda[1:30])

# The deviance by its definition, from glmnet's paths and coxph's likelihood.
fold <- seq_len(nrow(X)) %% 4
grid <- glmnet(X, y, "cox", cox.ties = "efron")$lambda[1:30]
loglik <- function(b, rows) coxph(y[rows] ~ offset(c(X[rows, ] %*% b)))$loglik
loss <- sapply(0:3, function(k) {
  path <- coef(glmnet(X[fold != k, ], y[fold != k], "cox", lambda = grid, cox.ties = "efron", control = tight))
  apply(as.matrix(path), 2, function(b) -2 * (loglik(b, TRUE) - loglik(b, fold != k)) / sum(fold == k))
})
share <- c(table(fold)) / length(fold)
deviance <- c(loss %*% share)
std_error <- sqrt(c((loss - deviance)^2 %*% share) / 3)
best <- which.min(deviance)
keep("deviance", deviance)
keep("std_error", std_error)
keep("chosen", grid[best], max(grid[deviance <= deviance[best] + std_error[best]]))

heart <- shipped("heart")
X <- model.matrix(~ age + year + transplant, heart)[, -1]
y <- stratifySurv(with(heart, Surv(start, stop, event)), heart$surgery)
fit <- glmnet(X, y, "cox", weights = 0.5 + heart$id %% 3, offset = heart$id / 200, alpha = 0.5, lambda = 0.04,
              penalty.factor = c(1, 0, 1), cox.ties = "breslow", control = tight)
keep("heart", as.numeric(coef(fit)))

write_answers("coxnet")
