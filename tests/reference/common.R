# Shared by the scripts that record R's answers. Run each from the project's root.

suppressMessages({library(survival); library(splines)})
options(na.action = na.exclude, warn = 1)
answers <- list()

shipped <- function(name) read.csv(file.path("datasets", paste0(name, ".csv")), na.strings = "")

# Values are stored row by row. Of long results, 30 evenly spread ones keep the file small.
keep <- function(name, ...) {
  by_row <- function(x) if (is.null(dim(x))) c(unlist(x)) else c(t(as.matrix(x)))
  values <- as.numeric(unlist(lapply(list(...), by_row)))
  at <- unique(round(seq(1, length(values), length.out = min(30, length(values)))))
  answers[[name]] <<- list(size = length(values), at = I(at - 1), values = I(values[at]))
}

write_answers <- function(area) {
  entry <- function(name) {
    paste0(deparse(name), ':', jsonlite::toJSON(answers[[name]], auto_unbox = TRUE, digits = I(11), na = "string"))
  }
  text <- paste(sapply(names(answers), entry), collapse = ",\n")
  writeLines(c("{", text, "}"), file.path("tests", "reference", paste0(area, ".json")))
}
