"""What a policy holds, and how it is read. Each group brings its own table of limits."""
