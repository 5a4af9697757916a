"""The array class, and the checks and transfers that all array functions share."""
