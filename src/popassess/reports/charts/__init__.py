"""Vector charts. Importing any module here loads matplotlib."""
