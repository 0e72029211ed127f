"""A folder for each modelling library: its reader, its layout and its advice."""
