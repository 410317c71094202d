"""`rpent model console`: one policy on one robot, under a person's hand."""
