"""In a folder of its own, which goes on the path of the user's Python."""
