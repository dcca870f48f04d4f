"""Scripted policies. Each decides from one observation and a random stream, and nothing else."""
