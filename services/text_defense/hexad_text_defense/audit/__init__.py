"""Find the rows of a labelled data set that plant a backdoor."""
