"""Sizes past which input is refused at once, so that a wrong file cannot fill the memory."""

MAX_ID_BYTES = 1024
# Room for a spk2utt line of several hundred thousand utterances.
MAX_LINE_BYTES = 16 << 20
# Of one stretch of lines over and over. A list may be joined to itself, but not without end.
MAX_REPEATED_BYTES = 256 << 20
