"""The `splice-sites` task: every donor and acceptor in a sequence."""
