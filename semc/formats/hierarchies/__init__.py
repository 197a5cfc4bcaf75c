"""Class hierarchies, as people keep them."""
