"""Stages 0 to 2: from any kind of input to the same checked folders."""
