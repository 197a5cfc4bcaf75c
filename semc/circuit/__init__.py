"""The flat-array circuit, its passes and its certificates."""
