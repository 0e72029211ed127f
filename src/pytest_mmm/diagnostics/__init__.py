"""A trace in; summaries and typed reports out. One module for each group of checks."""
