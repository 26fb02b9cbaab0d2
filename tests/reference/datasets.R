# Records the levels and a checksum of every column in R's own copies of the example data sets.
# Run from the repository root: Rscript tests/reference/datasets.R
# Needs R 4.5 or later, survival, KMsurv and jsonlite.

from_survival <- c("lung", "veteran", "pbc", "pbcseq", "bladder2", "diabetic", "heart", "aml",
                   "ovarian", "kidney", "mgus1", "mgus2", "colon", "rotterdam", "gbsg")
tables <- sapply(from_survival, getExportedValue, ns = "survival", simplify = FALSE)

data(bmt, bcdeter, package = "KMsurv")
tables$bmt <- bmt

# The changes that the catalogue states for cosmesis, so that the test checks that statement.
kept <- subset(bcdeter, !(lower == 34 & upper %in% 34))
kept$upper[kept$lower == 48 & kept$upper %in% 48] <- NA
kept <- kept[with(kept, order(treat, is.na(upper), lower, upper)), ]
tables$cosmesis <- with(kept, data.frame(
  treat = factor(treat, 1:2, c("Radio", "Radio+Chemo")), ltime = lower, rtime = upper
))

# The CSVs hold 15 significant digits.
checksum <- function(x) {
  text <- if (is.factor(x)) as.character(x) else sprintf("%.15g", as.double(x))
  text[is.na(x)] <- "nan"
  substr(tools::md5sum(bytes = charToRaw(paste(text, collapse = ","))), 1, 12)
}

record <- function(table) {
  list(levels = lapply(Filter(is.factor, table), levels), checksums = lapply(table, checksum))
}

versions <- sapply(c("survival", "KMsurv"), packageDescription, fields = "Version")
jsonlite::write_json(list(versions = as.list(versions), datasets = lapply(tables, record)),
                     "tests/reference/datasets.json", auto_unbox = TRUE, pretty = TRUE)
