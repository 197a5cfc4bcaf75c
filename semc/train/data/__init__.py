"""Where examples come from: files and generators."""
