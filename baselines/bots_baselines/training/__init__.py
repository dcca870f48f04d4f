"""Training with the PPO of Stable-Baselines3. Only `recipe` can be imported without torch."""
