"""The figures in the papers' text, all measured on Switchboard and NIST SRE data."""

GARCIA_ROMERO = (
    "Garcia-Romero, McCree, Shum, Brümmer and Vaquero, "
    "Unsupervised domain adaptation for i-vector speaker recognition, Odyssey 2014"
)
DEY = (
    "Dey, Madikeri and Motlicek, "
    "Information theoretic clustering for unsupervised domain-adaptation, 2016"
)

COUNTS = {
    "dimensions": 600,
    "out-of-domain speakers": 3_114,
    "out-of-domain utterances": 33_039,
    "in-domain speakers": 3_790,  # the second paper says 3,500
    "in-domain utterances": 36_470,
    "target trials": 7_169,
    "non-target trials": 408_950,
    "male in-domain speakers": 1_115,
    "male in-domain utterances": 13_628,
    "male target trials": 3_465,
    "male non-target trials": 175_873,
}

CALIBRATION_STOP = "2,911 clusters for 3,790 speakers; 85% of the gap"
LIKELIHOOD_STOP = "9,300 clusters for 3,790 speakers"
BEST_CUT = "85% of the gap"

FINDINGS = {
    2: "score averaging is better than i-vector averaging in both measures",
    3: "the EER changes little with the count, and less still at the best alpha; both "
    "clusterers give about the same EER",
    4: "the calibration stop is within 20% of the true count for 100 to 2,000 speakers, and 23% "
    "low for all 3,790",
    5: "85% of the gap is closed without labels, and nothing is gained past 1,000 speakers; "
    "the cause is the out-of-domain model in clustering, not the stop",
}

# EER % and minDCF, whose prior the paper does not name.
DEY_RESULTS = {
    "out-of-domain": (3.8, 0.356),
    "in-domain": (2.1, 0.193),
    "ahc-ivector": (3.0, 0.329),
    "ahc-plda-vector": (2.9, 0.323),
    "ahc-plda-scores": (2.9, 0.316),
    "ib-zeroth": (2.7, 0.242),
    "ib-ivector": (2.9, 0.313),
    "ib-plda-vector": (2.5, 0.225),
}
