"""Seeded random input for every parser and public function. `__main__` runs it."""
