"""How commands show results and write files. Users' text stays text in all of them."""
