"""The options of `calibrate`. It needs no numpy, so that `--help` is quick."""

from daadapt.options import Given, OptionError, check_choice, check_number

METHODS = ("auto", "logistic", "tied-gaussians", "pseudo-speakers")
PRIOR = 0.5  # the targets' weight at which logistic regression minimises Cllr


def check_prior(prior: float) -> None:
    check_number("prior", prior, 1e-9, 1 - 1e-9)


def check_calibration_options(given: Given, systems: int) -> None:
    """Refuses options that do not go together, or with so many systems' scores."""
    method = given.get("method")
    check_choice("method", method, METHODS)
    if method in ("tied-gaussians", "pseudo-speakers"):
        given.reject("key", because=f"to --method {method}, which uses no labels")
    if "key" not in given:
        if method == "logistic" or systems > 1:
            needing = "fusing several SCORES" if systems > 1 else "--method logistic"
            raise OptionError(f"{needing} needs --key")
        if method != "pseudo-speakers":
            given.reject("prior", because="without --key or --method pseudo-speakers")
    if systems > 1:
        given.reject("model", because="to several systems' scores")
    given.only_with("key", "durations")
    given.only_with("durations", "max_duration")
    given.only_with("model", "cohort")
    given.only_with("cohort", "cohort_top")
