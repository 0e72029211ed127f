"""The accepted model: its snapshot, its file, and how a later fit differs from it."""
