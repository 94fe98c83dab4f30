"""Road networks."""

from tarry.roads.network import Roads

__all__ = ["Roads"]
