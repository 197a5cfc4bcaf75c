"""The ways in which CP-SAT searches, as its parameters. None of them looks at the clock."""

_UNPREPARED = "cp_model_presolve: false cp_model_probing_level: 0 symmetry_level: 0"

# The whole linear relaxation comes first: where its optimum is a solution, that ends the search.
RELAXATION = (
    f"{_UNPREPARED} linearization_level: 2 add_lp_constraints_lazily: false root_lp_iterations: 100000"
)
# Clause learning alone.
CLAUSES = f"{_UNPREPARED} linearization_level: 0"
# The same, deciding in the model's order, as far as one solution.
GREEDY = f"{CLAUSES} search_branching: FIXED_SEARCH stop_after_first_solution: true"
# Small problems, each with most of the best solution fixed.
NEIGHBOURHOODS = """
    use_lns_only: true lns_initial_deterministic_limit: 0.01 interleave_search: true interleave_batch_size: 1
"""
# With all of CP-SAT's preparation, which takes longer than most whole searches.
THOROUGH = "linearization_level: 2"
