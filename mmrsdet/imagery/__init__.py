"""The one reader of images: every command sees the same upright 8-bit pixels. Needs no torch."""
