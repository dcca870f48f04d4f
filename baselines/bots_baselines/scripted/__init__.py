"""Scripted policies. Each decides from its observations and a random stream, and nothing else."""
