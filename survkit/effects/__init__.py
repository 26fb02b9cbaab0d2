"""Effects as papers report them: contrasts, averages over a population, and pooled fits."""
