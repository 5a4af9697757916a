"""Handles, info queries, status checks, deferred release and callbacks."""
