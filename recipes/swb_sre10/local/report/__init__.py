"""Stage 6: the papers' tables and figures."""
