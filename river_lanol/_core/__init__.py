"""What every estimator stands on: compilation, tables, saving and checks."""
