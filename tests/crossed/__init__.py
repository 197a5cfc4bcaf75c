"""What test_crossed.py draws, and the oracle that it holds the answers against."""
