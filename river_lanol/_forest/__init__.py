"""The default learners: many nets, a few global models, and a last combiner over them all."""
