"""ROC, SIC and the area-adjusted ROC, as pure functions of arrays."""
