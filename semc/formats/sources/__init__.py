"""Files that state a constraint: clauses, rules and compiled circuits."""
