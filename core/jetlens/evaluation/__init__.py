"""The measures of a detector, such as its ROC curve and its breadth, as functions of plain arrays."""
