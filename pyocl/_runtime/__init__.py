"""What the numerical layers keep for each queue: memory, built kernels and device traits."""
