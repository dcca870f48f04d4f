"""Scripted policies. Each decides from one observation and a random stream, and nothing else.

Each has its own loop over seats, `_play`: a kernel that took `decide` as an argument would be
compiled again in every process.
"""
