"""One run: fill the store, then publish its tables. Also their state afterwards."""
