"""The Python side of every learner: from River's calls to kernels, within a memory cap."""
