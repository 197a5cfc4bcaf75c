"""What a column of a state, a label or evidence can hold beside 0 and 1."""

UNKNOWN = -1
IGNORED = -100  # what PyTorch's losses take for unknown
