"""Laws, the measures of overfitting that follow from them, and the labelled Dataset."""
