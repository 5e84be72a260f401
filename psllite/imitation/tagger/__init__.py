"""The tagger: what it sees of a word, how it learns, and its file."""
