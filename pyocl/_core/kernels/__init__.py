"""Programs and kernels: launches, their geometry, record and replay, and tuning."""
