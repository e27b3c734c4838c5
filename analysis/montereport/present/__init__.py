"""Results in the forms that a reader gets: Markdown, and exported tables."""
