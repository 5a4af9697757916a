"""Communication among ranks, and errors that all of them raise."""
