"""Groups in; channels, effects, spend and target out. One module for each library."""
