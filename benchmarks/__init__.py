"""Times Encore against plain use of the libraries that the papers used."""
