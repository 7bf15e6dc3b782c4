"""Layer 6: the estimators, in the protocol of scikit-learn."""
