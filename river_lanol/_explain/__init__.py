"""What a model has learned and why it predicts as it does, read from its tables.

Nothing here changes a model. The functions expect their caller to hold the engine's lock.
"""
