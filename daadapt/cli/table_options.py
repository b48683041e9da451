"""The option that names the columns of score lists, keys and trial lists."""

import click

_ROLES = ("enrol", "test", "side", "label", "score")


def parse_naming(text: str) -> dict[str, str]:
    """`score=llr,enrol=2`, or the roles in order with `-` for other columns: `-,enrol,test`."""
    naming: dict[str, str] = {}
    for number, item in enumerate(text.split(","), 1):
        role, equals, column = (part.strip() for part in item.partition("="))
        role = role.lower().replace("enroll", "enrol")
        if role in ("", "-", "_") and not equals:
            continue
        if role not in _ROLES or role in naming or (equals and not column):
            raise ValueError(
                f"cannot use {item!r}; write ROLE=COLUMN, as in score=4,enrol=speaker, once for "
                f"any of {', '.join(_ROLES)}."
            )
        naming[role] = column or str(number)
    return naming


columns_option = click.option(
    "--columns",
    type=parse_naming,
    multiple=True,
    metavar="ROLE=COLUMN,...",
    help="Name a text table's enrol, test, side, label or score column, by heading or by number "
    "from 1. Repeat it to name a key's (with label=) apart from the scores' (with score=).",
)
