"""Tables of numbers, labels and features."""
