"""From a dict or a frame to the numbers that kernels work on."""
