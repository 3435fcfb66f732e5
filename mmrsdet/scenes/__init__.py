"""Detection on rasters of any size, around a plain function that detects on one tile."""
