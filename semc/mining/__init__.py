"""Finding the rules that labels obey. `steps.py` goes through it from top to bottom."""
