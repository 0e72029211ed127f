"""Every limit, its default and its comparison, and the files that set them."""
