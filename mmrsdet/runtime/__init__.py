"""Find, read and run exported models. Nothing here needs torch."""
