"""Plain, slow readings of each operator's definition. They share no code with tarry."""
