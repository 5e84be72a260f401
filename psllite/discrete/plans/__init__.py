"""Plans: many *blocks* with hard rows of their own, that a few wide rows join.

A block is a nurse in a roster, or a generator in a schedule. All that it may do is held in a
decision diagram, so its best course at any prices is a shortest path. Prices on the joining rows
then lead the blocks to a good plan, and prove a bound. All of this is found from the rows alone.
"""
