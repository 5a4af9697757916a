"""Buffers, mapping, images, samplers, shared virtual memory and pipes."""
