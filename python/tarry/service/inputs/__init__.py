"""The ways in: each ends in `Fixes`."""
