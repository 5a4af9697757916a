"""Reshaping, joining and padding."""
