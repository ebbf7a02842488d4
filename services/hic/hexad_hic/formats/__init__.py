"""Contact maps from the files that pipelines make."""
