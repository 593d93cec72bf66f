"""What is particular to each well-known data set and app, one module each."""
