"""The public matrix: making one, and multiplying by it."""
