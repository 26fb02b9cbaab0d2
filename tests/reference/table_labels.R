# R's answers for the rows of tables that need another fit.

source("tests/reference/common.R")
veteran <- shipped("veteran")
rows <- function(fit) broom::tidy(fit, conf.int = TRUE)[c("estimate", "conf.low", "conf.high", "p.value")]
ratios <- function(table) cbind(exp(table[1:3]), table[4])

rest <- subset(veteran, celltype != "squamous")
rest$celltype <- factor(rest$celltype, c("smallcell", "adeno", "large"))
keep("interaction", ratios(rows(coxph(Surv(time, status) ~ celltype * karno, rest))))
keep("alone", ratios(rows(survreg(Surv(time, status) ~ karno, veteran))[2, ]))

write_answers("table_labels")
