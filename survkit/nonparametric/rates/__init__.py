"""Rates in person-time, actuarial life tables, and survival expected from population rates."""
