"""Documents and their mentions, and the files that hold them."""
