"""Reports and limits in, findings out. One module for each group."""
