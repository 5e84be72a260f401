"""What a learner has seen: as relations of a store, and indexed for neighbourhoods."""
