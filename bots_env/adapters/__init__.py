"""Thin layers that give a simulation the APIs of PettingZoo, Gymnasium and Stable-Baselines3."""
