"""The rules that turn any frame's columns into fixes."""
