# SAVER at its defaults: Rscript saver.R COUNTS.mtx ESTIMATE.csv, both genes x cells.
paths <- commandArgs(trailingOnly = TRUE)
set.seed(0)
counts <- as(Matrix::readMM(paths[1]), "CsparseMatrix")
estimate <- SAVER::saver(counts, ncores = 1, estimates.only = TRUE)
write.table(estimate, paths[2], sep = ",", row.names = FALSE, col.names = FALSE)
