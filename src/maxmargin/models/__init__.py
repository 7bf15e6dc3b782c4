"""Layer 3: fitted models, as plain records that predict."""
