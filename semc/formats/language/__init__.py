"""The constraint language: YAML documents, and the formulas in them."""
