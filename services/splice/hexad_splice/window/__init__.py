"""The `splice-window` task: whether the GT or AG in the middle of a window is spliced."""
