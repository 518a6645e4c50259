"""The paper's master algorithm: one net, an expert in each ball, and a combiner."""
