"""Draw data and call methods, in this process or in workers. It stores nothing."""
