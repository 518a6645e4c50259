"""The hierarchy of balls."""
