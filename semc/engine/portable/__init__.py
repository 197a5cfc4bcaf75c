"""The queries as plain array operations around the primitive, for any device that can run that."""
