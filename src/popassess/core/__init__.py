"""The shared nouns and errors. Imports nothing else of popassess."""
