"""`tarry serve` and `tarry replay`. docs/service.md describes them."""
