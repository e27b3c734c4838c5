"""The constants of the design."""

RHO = 0.6  # the correlation that naive Bayes ignores
NEW_PRIOR = 0.1  # P(Y = +1) after the priors shift
SIZES = [20, 50, 100, 200, 500, 1000]
LARGE = 4000  # where limits are judged, with allowances for biases of order 1/n
