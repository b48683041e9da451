"""The words that tables use as labels and as headings, and their numbers."""

import math
import re
from collections.abc import Collection, Sequence

SPOOF = "spoof"  # ASVspoof's third class, which is neither a target nor a non-target
# These can only be labels. A column of true and false, or 1 and 0, might be a system's decisions.
TRIAL_WORDS = {
    **dict.fromkeys(["target", "tgt", "tar", "same", "genuine"], 1),
    **dict.fromkeys(["nontarget", "non-target", "non_target", "nontgt", "nontar", "non"], 0),
    **dict.fromkeys(["imp", "impostor", "imposter", "different", "diff"], 0),
}
TRUTH_WORDS = {
    **dict.fromkeys(["true", "yes", "positive", "pos"], 1),
    **dict.fromkeys(["false", "no", "negative", "neg"], 0),
}
_LABEL_NUMBER = re.compile(r"([-+]?[01])([.,]0*)?(e[-+]?0+)?", re.I)
# Wider than `float`, so that a spoilt score is reported in its own column.
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,]*|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf(inity)?)", re.I)

_ITEM = r"(utt(erance)?|file(name)?|path|wav|audio|seg(ment)?)"
# For each role, patterns from the surest down, for headings in lower case without punctuation.
_HEADINGS = {
    "enrol": [
        rf"enroll?(ment)?{_ITEM}?(id)?",
        rf"{_ITEM}(id)?[1a]",
        rf"(model|ref(erence)?){_ITEM}?(id)?",
        r"image(id)?|id1",
    ],
    "test": [
        rf"(test|probe){_ITEM}?(id)?",
        rf"{_ITEM}(id)?[2b]",
        rf"seg(ment)?(id)?|com{_ITEM}?(id)?|id2",
    ],
    "side": [r"side"],
    "label": [r"(target|trial)type|(is)?(target|same)(speaker)?|lab(els?)?|key|(ground)?truth|gt"],
    "score": [r"llrs?|scores?|sc", r".*(llr|score|similarity).*"],
    "index": [r"|unnamed0|index|idx|(row|trial)?(id|no|number)?"],
    "measure": [r".*(dur(ation)?|len(gth)?|snr|secs?|seconds|time|threshold)\d?"],
    "utterance": [
        r"(utt(erance)?|seg(ment)?)s?(ids?)?",
        r"ids?|keys?",
        r"(file(name|path)?|path|wav|audio)s?(id)?",
        r"segset|names?",
    ],
    "speaker": [r"(spk|speaker|subject|model|cluster|label|client|reco(rding)?)s?(id)?"],
    "group": [r"(group|domain|condition|channel|session|uniq|lang(uage)?|gender|sex|value)(id)?"],
    "number": [r"count|num\w+|dur(ation)?s?|length|seconds|snr|prob(ability)?|confidence|value"],
}


def is_number(field: str) -> bool:
    return bool(_NUMBER.fullmatch(field))


def has_decimal_commas(cells: Collection[str]) -> bool:
    """Whether some comma cannot be one between thousands, and no number has a point."""
    commas = [cell for cell in cells if "," in cell]
    thousands = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
    return not all(map(thousands.fullmatch, commas)) and not any("." in cell for cell in cells)


def finite_number(field: str, decimal_comma: bool) -> float | None:
    try:
        number = float(field.replace(",", ".") if decimal_comma else field)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in field else None


def is_label(field: str) -> bool:
    return label_value(field) is not None or field.lower() == SPOOF


def label_value(field: str) -> int | None:
    """1 for a target's label, 0 or -1 for a non-target's, and None for anything else."""
    if number := _LABEL_NUMBER.fullmatch(field):
        return int(number[1])
    return TRIAL_WORDS.get(field.lower(), TRUTH_WORDS.get(field.lower()))


def plain_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def is_missing(field: str) -> bool:
    return field.upper() in ("", "NA", "N/A", "NULL", "NONE")


def shape(field: str) -> str:
    """What ids or numbered headings of one series have in common."""
    return re.sub(r"\d+", "0", field)


def is_heading(field: str) -> bool:
    """Whether this is a known heading, of any role."""
    return bool(field) and any(headed(role, [field]) for role in _HEADINGS)


def headed(role: str, header: Sequence[str], among: Collection[int] | None = None) -> list[int]:
    """The columns whose headings best name a role."""
    columns = range(len(header)) if among is None else sorted(among)
    words = {column: plain_heading(header[column]) for column in columns if header}
    for pattern in _HEADINGS[role]:
        matches = re.compile(pattern).fullmatch
        if found := [column for column, word in words.items() if matches(word)]:
            return found
    return []


def id_column(header: Sequence[str]) -> int | None:
    """Which of the columns, or arrays, beside some vectors is named as their ids."""
    found = [at for at, heading in enumerate(header) if heading.lower() in ("id", "ids")]
    return next(iter(found or headed("utterance", header)), None)
