"""Queues, events, user events, waiting and the current queue."""
