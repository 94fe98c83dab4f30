"""Road networks."""

from tarry.roads.network import Roads, as_roads

__all__ = ["Roads", "as_roads"]
