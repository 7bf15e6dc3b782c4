"""The ranking SVM, which orders the rows of each query."""
