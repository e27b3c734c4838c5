"""Expected values from closed forms and quadrature, computed apart from this project."""

# (d, points in each class): LDA's expected risk at delta 2, with fixed class sizes
LDA_RISK = {
    (1, 10): 0.16455959,
    (1, 25): 0.16105100,
    (1, 100): 0.15925867,
    (2, 10): 0.17823813,
    (2, 25): 0.16613669,
    (2, 100): 0.16048372,
    (5, 10): 0.21830174,
    (5, 25): 0.18133288,
    (5, 100): 0.16415793,
    (10, 10): 0.28482199,
    (10, 25): 0.20652393,
    (10, 100): 0.17027879,
}

# delta: the asymptotic efficiency of logistic regression relative to LDA
EFFICIENCY = {
    0: 1.00000000,
    0.5: 0.99986990,
    1: 0.99493217,
    1.5: 0.96760475,
    2: 0.89919902,
    2.5: 0.78598251,
    3: 0.64103813,
    3.5: 0.48632256,
}

# (kind, distance): the limiting risks of LDA and logistic, at eps 0.05 in one class
OUTLIER_LIMITS = {
    ("correct_side", 5): (0.15986309, 0.15873456),
    ("correct_side", 10): (0.16472872, 0.15873482),
    ("correct_side", 50): (0.30102549, 0.15873482),
    ("wrong_side", 5): (0.16136724, 0.15983397),
    ("wrong_side", 10): (0.16769032, 0.16076558),
    ("wrong_side", 50): (0.69010258, 0.69340598),
    ("orthogonal", 5): (0.15940877, 0.15947372),
    ("orthogonal", 10): (0.15935854, 0.15966538),
    ("orthogonal", 50): (0.15878809, 0.15899362),
    ("inflated", 5): (0.15865525, 0.15870701),
    ("inflated", 10): (0.15865525, 0.15872302),
    ("inflated", 50): (0.15865525, 0.15868819),
    ("flipped", 0): (0.15999090, 0.16025927),
}
