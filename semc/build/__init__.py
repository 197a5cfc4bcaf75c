"""From a source to an artifact's bytes: the steps, and the child process that runs them."""
