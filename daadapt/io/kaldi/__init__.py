"""Kaldi's archives, scp files, objects and model folders."""
