"""What a user declares: a study, its scenarios and its methods."""
