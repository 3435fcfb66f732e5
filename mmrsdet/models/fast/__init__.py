"""The fast path: subclasses that compute what mmdet's classes do, from the same parameters."""
