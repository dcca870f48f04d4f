"""Training with SB3's PPO. Importing `model` or `ppo` imports torch."""
