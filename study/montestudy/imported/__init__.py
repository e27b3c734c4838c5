"""Tables made elsewhere: a reader, results to summarise, and data to compare classifiers on."""
