"""`rpent model console`: a console for trying one policy on one robot by hand."""
