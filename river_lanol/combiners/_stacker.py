"""The forests' last combiner, for forecasts from anywhere."""
