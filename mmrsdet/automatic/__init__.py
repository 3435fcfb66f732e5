"""A config for a user's data and hardware, from measurements of both."""
