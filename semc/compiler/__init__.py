"""From a theory to a draft circuit: variable orders, the two back ends and the worker process."""
