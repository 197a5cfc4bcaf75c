"""A constraint too large for one circuit: cutting it into parts, and passing messages between them."""
