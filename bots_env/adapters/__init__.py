"""Thin layers that give the batch the APIs of PettingZoo, Gymnasium and Stable-Baselines3."""
