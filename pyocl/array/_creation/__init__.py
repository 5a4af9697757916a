"""Making arrays."""

from pyocl.array._creation.basic import full_like as full_like, ones as ones
